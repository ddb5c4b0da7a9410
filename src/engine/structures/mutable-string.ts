import { wrongType } from '../errors.js'
import type { Structure, Value } from '../keyspace/value.js'

const OVERHEAD_BYTES = 240
const LARGEST_DOUBLING = 16 * 1024 * 1024

/** A string value that APPEND, SETRANGE or a bit command changes in place, at amortised constant cost. */
export class MutableString implements Structure {
  readonly type = 'string'
  readonly encoding = 'raw'
  readonly isEmpty = false
  length: number
  /** The bytes, then zeros up to the capacity. Growing replaces it. */
  buffer: Buffer

  constructor(text = '') {
    this.length = text.length
    // Not from Node's shared pool, where a few bytes would keep a whole slab alive.
    this.buffer = Buffer.alloc(text.length, text, 'latin1')
  }

  get bytes(): number {
    return OVERHEAD_BYTES + this.buffer.length
  }

  /** Pads with zeros to at least `length` bytes. */
  extend(length: number): void {
    if (length > this.buffer.length) {
      const spare = this.length < LARGEST_DOUBLING ? this.length : this.length >>> 2
      const grown = Buffer.alloc(Math.max(length, this.length + spare))
      this.buffer.copy(grown, 0, 0, this.length)
      this.buffer = grown
    }
    this.length = Math.max(this.length, length)
  }

  write(offset: number, text: string): void {
    this.extend(offset + text.length)
    this.buffer.write(text, offset, 'latin1')
  }

  slice(start = 0, end = this.length): string {
    return this.buffer.toString('latin1', start, Math.min(end, this.length))
  }

  clone(): MutableString {
    const copy = new MutableString()
    copy.extend(this.length)
    this.buffer.copy(copy.buffer)
    return copy
  }
}

/** Either form of a string value. Both have `length` and `slice`. */
export type StringValue = string | MutableString

export function asStringValue(value: Value | undefined): StringValue | undefined {
  if (value === undefined || typeof value === 'string' || value instanceof MutableString) return value
  throw wrongType()
}

/** The bytes of a string value. Throws WRONGTYPE for any other. */
export function textOf(value: Value): string {
  return typeof value === 'string' ? value : asStringValue(value)!.slice()
}

/** A copy of a slice, which does not keep the string it was cut from alive. */
export function detached(slice: string): string {
  // V8 makes no view or rope shorter than 13 characters, and `join` always copies.
  return slice.length < 13 ? slice : [slice.charAt(0), slice.slice(1)].join('')
}
