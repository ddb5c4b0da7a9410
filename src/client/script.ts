import { createHash } from 'node:crypto'

/** A Lua script, typed by its reply. It gets every key through KEYS, and all of them lie in one slot. */
export interface Script<Reply = unknown> {
  readonly source: string
  readonly sha: string
  /** It loops over KEYS, so it must get no others. It may not touch a key again after deleting it. */
  readonly takesManyKeys: boolean
  /** Never set: it only carries the type. */
  readonly reply?: Reply
}

export function defineScript<Reply>(source: string, { takesManyKeys = false } = {}): Script<Reply> {
  return { source, takesManyKeys, sha: createHash('sha1').update(source).digest('hex') }
}

export type Argument = string | number | Buffer

/** A script, or the name of a command whose keys come first. */
export type Operation<Reply> = Script<Reply> | string

export interface Request {
  readonly operation: Operation<unknown>
  readonly keys: readonly string[]
  readonly args: readonly Argument[]
}
