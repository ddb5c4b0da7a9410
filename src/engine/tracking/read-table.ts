import { randomBelow } from '../../base/random.js'
import type { Engine } from '../engine.js'
import { stringBytes } from '../keyspace/value.js'
import { ReplyError } from '../resp/reply.js'
import { Dict, DICT_ROW_BYTES } from '../structures/dict.js'
import { detached } from '../structures/mutable-string.js'

/** What V8 takes for a small set, and for each member. */
const SET_BYTES = 160
const READER_BYTES = 40

const keyBytes = (key: string) => DICT_ROW_BYTES + SET_BYTES + stringBytes(key)

/** Who has read which key since it last changed, in any database. Readers are ids, which may have gone. */
export class ReadTable {
  /** The number of pairs of a key and a reader. */
  items = 0
  private readers = new Dict<Set<number>>()
  private bytes = 0

  constructor(private readonly engine: Pick<Engine, 'memory' | 'random'>) {}

  get size(): number {
    return this.readers.size
  }

  randomKey(): string {
    return this.readers.keyAt(randomBelow(this.engine.random, this.size))
  }

  /** Gives `false`, and adds nothing, if there is no room. */
  add(key: string, reader: number): boolean {
    const readers = this.readers.get(key)
    if (readers?.has(reader)) return true
    if (!this.charge(READER_BYTES + (readers ? 0 : keyBytes(key)))) return false
    if (readers) readers.add(reader)
    else this.readers.append(detached(key), new Set([reader]))
    this.items++
    return true
  }

  /** Forgets a key, and gives its readers. */
  take(key: string): Iterable<number> {
    const readers = this.readers.get(key)
    if (readers === undefined) return []
    this.readers.delete(key)
    this.items -= readers.size
    this.release(keyBytes(key) + readers.size * READER_BYTES)
    return readers
  }

  clear(): void {
    this.readers = new Dict()
    this.items = 0
    this.release(this.bytes)
  }

  private charge(bytes: number): boolean {
    const { shared } = this.engine.memory
    try {
      // As much again must stay free: this table can shrink, while a script or a user could only be refused.
      shared.require(this.bytes + 2 * bytes)
      shared.take(bytes)
    } catch (error) {
      if (error instanceof ReplyError) return false
      throw error
    }
    this.bytes += bytes
    return true
  }

  private release(bytes: number): void {
    this.bytes -= bytes
    this.engine.memory.shared.release(bytes)
  }
}
