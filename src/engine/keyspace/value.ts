import { parseInteger } from '../numbers/integers.js'
import type { Undoable } from '../structures/undo-log.js'

export type TypeName = 'string' | 'list' | 'set' | 'zset' | 'hash' | 'stream'

/** A value that changes in place. */
export interface Structure extends Undoable {
  readonly type: TypeName
  /** What OBJECT ENCODING answers. */
  readonly encoding: string
  /** An estimate of the memory it takes, known in constant time. */
  readonly bytes: number
  /** Whether its key should be removed. A stream stays when it has no entries, so it says `false`. */
  readonly isEmpty: boolean
  clone(): Structure
}

export type Value = string | Structure

/** A structure's class, which names the type that a command expects and makes an empty one. */
export type StructureType<T extends Structure = Structure> = new () => T

/** What V8 takes for a latin1 string: a header of 16 bytes, and the rest in words. */
export function stringBytes(text: string): number {
  return 16 + ((text.length + 7) & ~7)
}

export function bytesOf(value: Value): number {
  return typeof value === 'string' ? stringBytes(value) : value.bytes
}

export function typeOf(value: Value): TypeName {
  return typeof value === 'string' ? 'string' : value.type
}

const LONGEST_EMBEDDED_STRING = 44

/** The form that Redis would store the value in. */
export function encodingOf(value: Value): string {
  if (typeof value !== 'string') return value.encoding
  if (parseInteger(value) !== undefined) return 'int'
  return value.length <= LONGEST_EMBEDDED_STRING ? 'embstr' : 'raw'
}
