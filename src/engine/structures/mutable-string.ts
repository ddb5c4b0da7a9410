import { constants } from 'node:buffer'
import { ReplyError } from '../resp/reply.js'
import { wrongType } from '../errors.js'
import type { Structure, Value } from '../keyspace/value.js'
import { PageImages } from './page-images.js'
import type { UndoLog } from './undo-log.js'

/** Redis's limit, which a bitmap of 2^32 bits reaches. A string of V8's ends 24 bytes short of it. */
export const LONGEST_VALUE = 512 * 1024 * 1024

const OVERHEAD_BYTES = 240
const LARGEST_DOUBLING = 16 * 1024 * 1024

/** A string value that APPEND, SETRANGE or a bit command changes in place, at amortised constant cost. */
export class MutableString implements Structure {
  readonly type = 'string'
  readonly encoding = 'raw'
  readonly isEmpty = false
  length: number
  /** The bytes, then zeros up to the capacity. Growing replaces it. Call `willChange` before writing to it. */
  buffer: Buffer
  private images: PageImages | undefined = undefined

  constructor(text = '') {
    this.length = text.length
    // Not from Node's shared pool, where a few bytes would keep a whole slab alive.
    this.buffer = Buffer.alloc(text.length, text, 'latin1')
  }

  get bytes(): number {
    return OVERHEAD_BYTES + this.buffer.length
  }

  /** How much more memory it takes once extended to `length`. */
  growthTo(length: number): number {
    if (length <= this.buffer.length) return 0
    const spare = this.length < LARGEST_DOUBLING ? this.length : this.length >>> 2
    return Math.max(length, this.length + spare) - this.buffer.length
  }

  /** Pads with zeros to at least `length` bytes. */
  extend(length: number): void {
    if (length > this.buffer.length) {
      const grown = Buffer.alloc(this.buffer.length + this.growthTo(length))
      this.buffer.copy(grown, 0, 0, this.length)
      this.buffer = grown
    }
    this.length = Math.max(this.length, length)
  }

  write(offset: number, text: string): void {
    this.extend(offset + text.length)
    this.willChange(offset, offset + text.length)
    this.buffer.write(text, offset, 'latin1')
  }

  willChange(start: number, end: number): void {
    if (this.images?.buffer === this.buffer) this.images.keep(start, end)
  }

  willChangeAnywhere(): void {
    if (this.images?.buffer === this.buffer) this.images.keepAll()
  }

  checkpoint(undo: UndoLog): void {
    const { buffer, length } = this
    const images = (this.images = new PageImages(buffer))
    undo.onEnd(() => (this.images = undefined))
    undo.onRollBack(() => {
      images.rollBack()
      Object.assign(this, { buffer, length })
    })
  }

  slice(start = 0, end = this.length): string {
    return replyText(this.buffer.subarray(start, Math.min(end, this.length)))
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

/** As `textOf`, with no copy and at any length. The bytes must be used before the value next changes. */
export function contentOf(value: Value): string | Buffer {
  const content = asStringValue(value)!
  return typeof content === 'string' ? content : content.buffer.subarray(0, content.length)
}

/** A copy of some bytes, in the form that can hold so many. */
export function stringValueOf(bytes: Buffer, start: number, end: number): StringValue {
  if (end - start <= constants.MAX_STRING_LENGTH) return bytes.toString('latin1', start, end)
  const value = new MutableString()
  value.extend(end - start)
  bytes.copy(value.buffer, 0, start, end)
  return value
}

export function replyText(bytes: Buffer): string {
  if (bytes.length <= constants.MAX_STRING_LENGTH) return bytes.toString('latin1')
  throw new ReplyError(
    `ERR a reply holds at most ${constants.MAX_STRING_LENGTH} bytes in a string; read the value in parts with GETRANGE`,
  )
}

/** A copy of a slice, which does not keep the string it was cut from alive. */
export function detached(slice: string): string {
  // V8 makes no view or rope shorter than 13 characters, and `join` always copies.
  return slice.length < 13 ? slice : [slice.charAt(0), slice.slice(1)].join('')
}
