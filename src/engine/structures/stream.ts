import type { Structure } from '../keyspace/value.js'
import { stringBytes } from '../keyspace/value.js'
import type { Settings } from '../settings/settings.js'
import { ARRAY_BYTES, SLOT_BYTES } from './small-arrays.js'
import type { StreamEntry } from './stream/block.js'
import { Block } from './stream/block.js'
import { ConsumerGroup } from './stream/consumer-group.js'
import type { StreamId } from './stream/id.js'
import { MAX_ID } from './stream/id.js'
import { countBelow, IdMap } from './stream/id-map.js'
import type { UndoLog } from './undo-log.js'

const EMPTY_STREAM_BYTES = 800
/** The entry, its id, its slot in the block, and the array of its fields. */
const ENTRY_BYTES = 40 + 32 + SLOT_BYTES + ARRAY_BYTES

const entryBytes = ({ fields }: StreamEntry) =>
  fields.reduce((sum, text) => sum + SLOT_BYTES + stringBytes(text), ENTRY_BYTES)

export interface Trim {
  /** The most entries to keep, or the lowest id to keep. */
  readonly keep: { readonly length: number } | { readonly from: StreamId }
  /** Whether to drop only whole blocks. */
  readonly approximate: boolean
  /** The most entries that whole blocks may take with them. */
  readonly limit: number
}

export class StreamValue implements Structure {
  size = 0
  bytes = EMPTY_STREAM_BYTES
  /** The highest id ever given, even if its entry is gone. */
  lastId: StreamId = 0n
  /** The highest id that `delete` has removed. Trimming does not count. */
  maxDeletedId: StreamId = 0n
  entriesAdded = 0
  readonly groups = new Map<string, ConsumerGroup>()
  private readonly blocks = new IdMap<Block>()
  private undo: UndoLog | undefined = undefined

  get type(): 'stream' {
    return 'stream'
  }

  get encoding(): string {
    return 'stream'
  }

  /** A stream without entries still has its ids and its groups. */
  get isEmpty(): boolean {
    return false
  }

  get blockCount(): number {
    return this.blocks.size
  }

  get first(): StreamEntry | undefined {
    const [entry] = this.ascending()
    return entry
  }

  get last(): StreamEntry | undefined {
    const [entry] = this.descending()
    return entry
  }

  get firstId(): StreamId {
    return (this.blocks.first?.entries[0] ?? this.first)?.id ?? 0n
  }

  get(id: StreamId): StreamEntry | undefined {
    const entries = this.blocks.atOrBefore(id)?.entries ?? []
    const entry = entries[countBelow(entries, id)]
    return entry?.id === id ? entry : undefined
  }

  /** `id` must be above that of every entry. */
  append(id: StreamId, fields: readonly string[], settings: Settings): void {
    const entry = { id, fields }
    // Only a block that trimming has emptied can lie ahead, after XSETID has moved `lastId` back.
    if (this.blocks.last && this.blocks.last.id >= id) this.dropBlock(this.blocks.last)
    let block = this.blocks.last
    if (!block?.hasRoomFor(entry, settings)) {
      block = new Block(entry)
      this.addBlock(block)
    }
    if (this.undo) block.recordAppend(this.undo)
    this.bytes += entryBytes(block.append(entry))
    this.size++
    this.entriesAdded++
    this.lastId = id
  }

  delete(id: StreamId): boolean {
    if (this.get(id) === undefined) return false
    const block = this.blocks.atOrBefore(id)!
    this.cut(block, countBelow(block.entries, id), 1)
    if (block.entries.length === 0) this.dropBlock(block)
    if (id > this.maxDeletedId) this.maxDeletedId = id
    return true
  }

  /** Removes the oldest entries, and gives how many. */
  trim({ keep, approximate, limit }: Trim): number {
    const before = this.size
    for (let block; (block = this.blocks.first);) {
      const { entries } = block
      if (before - this.size + entries.length > limit) break
      const excess = 'length' in keep ? this.size - keep.length : countBelow(entries, keep.from)
      const goesWhole = 'length' in keep ? excess > 0 && excess >= entries.length : block.lastId < keep.from
      if (!goesWhole) {
        if (!approximate) this.cut(block, 0, excess)
        break
      }
      this.dropBlock(block)
      this.forget(entries)
    }
    return before - this.size
  }

  /** The stream's entries must not change meanwhile, here and in `descending`. */
  *ascending(from: StreamId = 0n): Generator<StreamEntry> {
    for (const { entries } of this.blocks.ascending(this.blocks.atOrBefore(from)?.id)) {
      for (let index = countBelow(entries, from); index < entries.length; index++) yield entries[index]!
    }
  }

  *descending(from: StreamId = MAX_ID): Generator<StreamEntry> {
    for (const { entries } of this.blocks.descending(from)) {
      for (let index = countBelow(entries, from + 1n) - 1; index >= 0; index--) yield entries[index]!
    }
  }

  /** Copies, so they stay as they are when the stream changes. */
  entriesByBlock(): StreamEntry[][] {
    return Array.from(this.blocks.ascending(), ({ entries }) => entries.slice()).filter(
      ({ length }) => length > 0,
    )
  }

  /** The name must be new. */
  addGroup(name: string, lastId: StreamId, entriesRead: number | undefined): ConsumerGroup {
    const group = new ConsumerGroup(name, lastId, entriesRead, (bytes) => (this.bytes += bytes))
    this.groups.set(name, group)
    return group
  }

  deleteGroup(name: string): boolean {
    this.groups.get(name)?.dispose()
    return this.groups.delete(name)
  }

  checkpoint(undo: UndoLog): void {
    const { size, bytes, lastId, maxDeletedId, entriesAdded } = this
    const groups = [...this.groups.values()]
    this.undo = undo
    undo.onEnd(() => (this.undo = undefined))
    undo.onRollBack(() => {
      Object.assign(this, { size, bytes, lastId, maxDeletedId, entriesAdded })
      this.groups.clear()
      for (const group of groups) this.groups.set(group.name, group)
    })
    for (const group of groups) group.checkpoint(undo)
  }

  clone(): StreamValue {
    const copy = new StreamValue()
    for (const block of this.blocks.ascending()) copy.blocks.add(block.clone())
    for (const group of this.groups.values()) {
      group.copyInto(copy.addGroup(group.name, group.lastId, group.entriesRead))
    }
    const { size, bytes, lastId, maxDeletedId, entriesAdded } = this
    return Object.assign(copy, { size, bytes, lastId, maxDeletedId, entriesAdded })
  }

  private addBlock(block: Block): void {
    this.blocks.add(block)
    this.undo?.onRollBack(() => this.blocks.delete(block.id))
  }

  private dropBlock(block: Block): void {
    this.blocks.delete(block.id)
    this.undo?.onRollBack(() => this.blocks.add(block))
  }

  private cut(block: Block, start: number, count: number): void {
    const removed = block.entries.splice(start, count)
    this.forget(removed)
    this.undo?.onRollBack(() => {
      block.entries = [...block.entries.slice(0, start), ...removed, ...block.entries.slice(start)]
    })
  }

  private forget(entries: StreamEntry[]): void {
    this.size -= entries.length
    for (const entry of entries) this.bytes -= entryBytes(entry)
  }
}
