import { createHash } from 'node:crypto'
import type { Decoder } from './replies.js'
import type { Epoch } from './topology/epoch.js'

export interface Traits {
  /**
   * It waits behind no bulk: as a query it has a connection of its own, and as a write it goes ahead of those queued.
   * On an idle connection it is written at once.
   */
  readonly isUrgent?: boolean
  /** It may run twice and out of order, as a read may, so it need not wait for proof that an idle connection lives. */
  readonly isRepeatable?: boolean
  /** It loops over KEYS, so it must get no others. It may not touch a key again after deleting it. */
  readonly takesManyKeys?: boolean
}

/** A Redis command whose keys come first. */
export interface Command<Reply = unknown> extends Traits {
  readonly name: string
  readonly decode: Decoder<Reply>
}

/** A Lua script. It gets every key through KEYS, and all of them lie in one slot. */
export interface Script<Reply = unknown> extends Traits {
  readonly source: string
  readonly sha: string
  readonly decode: Decoder<Reply>
}

export function defineCommand<Reply>(name: string, decode: Decoder<Reply>, traits?: Traits): Command<Reply> {
  return { name, decode, ...traits }
}

export function defineScript<Reply>(source: string, decode: Decoder<Reply>, traits?: Traits): Script<Reply> {
  return { source, sha: createHash('sha1').update(source).digest('hex'), decode, ...traits }
}

export type Operation<Reply = unknown> = Script<Reply> | Command<Reply>

export type Argument = string | number | Buffer

/** A function may be called more than once. The last time is as the request leaves, with the epoch of its server. */
export type Arguments = readonly Argument[] | ((epoch: Epoch) => readonly Argument[])

/** About how many bytes the words take to send. */
export function sizeOf(words: readonly Argument[]): number {
  let bytes = 0
  for (const word of words) bytes += typeof word === 'number' ? 8 : word.length
  return bytes
}

export interface Request {
  readonly operation: Operation
  readonly keys: readonly string[]
  readonly args: Arguments
}
