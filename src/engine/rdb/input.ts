import { LONGEST_VALUE, type StringValue, stringValueOf } from '../structures/mutable-string.js'
import { Crc64 } from './crc64.js'
import { LATEST_TIME, Prefix, RdbError, RdbTooLarge } from './format.js'
import { decompress, GREATEST_EXPANSION } from './lzf.js'

/** A read that pauses whenever it has run out of bytes, and is resumed once more have been fed. */
export type Reading<T> = Generator<void, T, void>

// A packed element of two bytes becomes a string, a slot in an array and a row of a collection.
const UNPACKED_ELEMENT_BYTES = 96
// V8 ends the process when an array grows far past this.
const MOST_UNPACKED_ELEMENTS = 2 ** 26

// Most compressed strings are short, and become text at once.
const scratch = Buffer.allocUnsafeSlow(16 * 1024)

/**
 * RDB's lengths and strings, read from bytes that arrive in chunks. No length in the data is trusted: room is only
 * ever made for bytes that have arrived.
 *
 * Each `try…` method gives `undefined`, and consumes nothing, if its item is not whole yet.
 */
export class RdbInput {
  private buffer: Buffer = Buffer.alloc(0)
  private position = 0
  private bufferOffset = 0
  private arrived: Buffer[] = []
  /** How many more bytes the paused read needs. They are gathered first, so that a long string is copied once. */
  private missing = 0
  private readonly crc = new Crc64()

  /** `room` is the memory that the value being read may take. Sound data can expand to far more than its size. */
  constructor(public room: number) {}

  /** How many bytes have been consumed. */
  get offset(): number {
    return this.bufferOffset + this.position
  }

  /** How many elements one packed structure may have. */
  get mostElements(): number {
    return Math.min(this.room / UNPACKED_ELEMENT_BYTES, MOST_UNPACKED_ELEMENTS)
  }

  /** Takes over `chunk`, and tells whether the paused read can go on. */
  feed(chunk: Buffer): boolean {
    this.arrived.push(chunk)
    this.missing -= chunk.length
    if (this.missing > 0) return false
    this.dropConsumed()
    const alone = this.buffer.length === 0 && this.arrived.length === 1
    this.buffer = alone ? chunk : Buffer.concat([this.buffer, ...this.arrived])
    this.arrived = []
    this.missing = 0
    return true
  }

  /** The checksum of all that has been consumed. */
  checksum(): Buffer {
    this.dropConsumed()
    return this.crc.digest()
  }

  checkRoom(collection: { bytes: number }): void {
    if (collection.bytes > this.room) throw new RdbTooLarge()
  }

  tryByte(): number | undefined {
    return this.holds(1) ? this.buffer[this.position++] : undefined
  }

  tryDouble(): number | undefined {
    return this.holds(8) ? this.buffer.readDoubleLE((this.position += 8) - 8) : undefined
  }

  /** A signed 64-bit count of milliseconds. */
  tryTime(): number | undefined {
    if (!this.holds(8)) return undefined
    const at = (this.position += 8) - 8
    return Math.min(this.buffer.readInt32LE(at + 4) * 2 ** 32 + this.buffer.readUInt32LE(at), LATEST_TIME)
  }

  tryLength(): number | undefined {
    if (!this.holds(1)) return undefined
    const { buffer, position } = this
    const first = buffer[position]!
    if (first < Prefix.length14) {
      this.position++
      return first
    }
    if (first > Prefix.length64) throw new RdbError('a length is damaged')
    const size = first < Prefix.length32 ? 2 : first === Prefix.length32 ? 5 : 9
    if (!this.holds(size)) return undefined
    this.position += size
    if (size === 2) return buffer.readUInt16BE(position) & 0x3fff
    return size === 5 ? buffer.readUInt32BE(position + 1) : toCount(buffer.readBigUInt64BE(position + 1))
  }

  tryString(): string | undefined {
    const value = this.tryStringValue()
    if (typeof value === 'object')
      throw new RdbError(`a key or an element of ${value.length} bytes is too long`)
    return value
  }

  tryStringValue(): StringValue | undefined {
    if (!this.holds(1)) return undefined
    const start = this.position
    const first = this.buffer[start]!
    if (first >= Prefix.int8 && first <= Prefix.int32) {
      const size = 1 << (first - Prefix.int8)
      if (!this.holds(1 + size)) return undefined
      this.position += 1 + size
      return String(this.buffer.readIntLE(start + 1, size))
    }
    const text = first === Prefix.lzf ? this.tryCompressed() : this.tryPlain()
    if (text === undefined) this.position = start
    return text
  }

  *byte(): Reading<number> {
    return yield* retry(() => this.tryByte())
  }

  *double(): Reading<number> {
    return yield* retry(() => this.tryDouble())
  }

  *time(): Reading<number> {
    return yield* retry(() => this.tryTime())
  }

  *length(): Reading<number> {
    return this.tryLength() ?? (yield* retry(() => this.tryLength()))
  }

  /** A length that may need all of its 64 bits. */
  *bigLength(): Reading<bigint> {
    while (!this.holds(1)) yield
    if (this.buffer[this.position] !== Prefix.length64) return BigInt(yield* this.length())
    return (yield* this.raw(9)).readBigUInt64BE(1)
  }

  *string(): Reading<string> {
    return this.tryString() ?? (yield* retry(() => this.tryString()))
  }

  *stringValue(): Reading<StringValue> {
    return yield* retry(() => this.tryStringValue())
  }

  /** A string that holds a packed structure. */
  *blob(): Reading<Buffer> {
    const text = this.tryString() ?? (yield* this.string())
    if (text.length > this.room) throw new RdbTooLarge()
    return Buffer.from(text, 'latin1')
  }

  *raw(size: number): Reading<Buffer> {
    while (!this.holds(size)) yield
    return this.buffer.subarray(this.position, (this.position += size))
  }

  private holds(size: number): boolean {
    const missing = this.position + size - this.buffer.length
    if (missing > 0) this.missing = missing
    return missing <= 0
  }

  private tryStringLength(): number | undefined {
    const length = this.tryLength()
    if (length !== undefined && length > LONGEST_VALUE) {
      throw new RdbError(`a string claims ${length} bytes, and the most is ${LONGEST_VALUE}`)
    }
    return length
  }

  private tryPlain(): StringValue | undefined {
    const length = this.tryStringLength()
    if (length === undefined || !this.holds(length)) return undefined
    return stringValueOf(this.buffer, this.position, (this.position += length))
  }

  private tryCompressed(): StringValue | undefined {
    this.position++
    const size = this.tryStringLength()
    if (size === undefined) return undefined
    const length = this.tryStringLength()
    if (length === undefined || !this.holds(size)) return undefined
    if (length > size * GREATEST_EXPANSION) throw new RdbError('a compressed string is damaged')
    if (length > this.room) throw new RdbTooLarge()
    const target = length <= scratch.length ? scratch : Buffer.allocUnsafeSlow(length)
    decompress(this.buffer, this.position, (this.position += size), target, length)
    return stringValueOf(target, 0, length)
  }

  private dropConsumed(): void {
    this.crc.update(this.buffer.subarray(0, this.position))
    this.buffer = this.buffer.subarray(this.position)
    this.bufferOffset += this.position
    this.position = 0
  }
}

/** Capped, since the largest would round up to what can no longer be written. */
export function toCount(value: bigint): number {
  return Math.min(Number(value), Number.MAX_SAFE_INTEGER)
}

function* retry<T>(attempt: () => T | undefined): Reading<T> {
  for (;;) {
    const item = attempt()
    if (item !== undefined) return item
    yield
  }
}
