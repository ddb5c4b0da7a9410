import { Prefix } from './format.js'
import { compress } from './lzf.js'

/** How much a snapshot writes between two turns of the event loop: about a millisecond of work. */
const SLICE_SIZE = 64 * 1024

const FIRST_CHUNK_SIZE = 256
const CHUNK_SIZE = 256 * 1024
const LONGEST_PREFIX = 9
// Redis's own bounds: shorter strings never gain, and a gain of a few bytes is not worth the reader's time.
const LONGEST_UNCOMPRESSED = 20
const LEAST_GAIN = 4
// Compressing one string is a single step, during which no client is served.
const LONGEST_COMPRESSED = 1024 * 1024
// Up to here a loop is quicker than a call into Node.
const LONGEST_COPIED_BY_LOOP = 32

let compressed: Buffer | undefined

/** Writes RDB's lengths and strings into chunks. */
export class RdbOutput {
  private full: Buffer[] = []
  private fullSize = 0
  private compressedAway = 0
  private buffer = Buffer.allocUnsafe(FIRST_CHUNK_SIZE)
  private start = 0
  private position = 0

  constructor(private readonly compression: boolean) {}

  /** How many bytes wait to be taken. */
  get size(): number {
    return this.fullSize + this.position - this.start
  }

  get holdsSlice(): boolean {
    return this.size + this.compressedAway >= SLICE_SIZE
  }

  /** Hands over all that was written since the last call. */
  take(): Buffer[] {
    this.seal()
    const chunks = this.full
    this.full = []
    this.fullSize = this.compressedAway = 0
    return chunks
  }

  byte(value: number): void {
    this.reserve(1)
    this.buffer[this.position++] = value
  }

  double(value: number): void {
    this.reserve(8)
    this.position = this.buffer.writeDoubleLE(value, this.position)
  }

  /** A signed 64-bit count of milliseconds. */
  time(ms: number): void {
    this.reserve(8)
    this.buffer.writeInt32LE(Math.floor(ms / 2 ** 32), this.buffer.writeUInt32LE(ms >>> 0, this.position))
    this.position += 8
  }

  length(value: number | bigint): void {
    this.reserve(LONGEST_PREFIX)
    const { buffer, position } = this
    if (value < 1 << 6) buffer[this.position++] = Number(value)
    else if (value < 1 << 14)
      this.position = buffer.writeUInt16BE((Prefix.length14 << 8) | Number(value), position)
    else if (value < 2 ** 32) {
      this.position = buffer.writeUInt32BE(Number(value), buffer.writeUInt8(Prefix.length32, position))
    } else
      this.position = buffer.writeBigUInt64BE(BigInt(value), buffer.writeUInt8(Prefix.length64, position))
  }

  raw(bytes: Uint8Array): void {
    this.reserve(bytes.length)
    this.buffer.set(bytes, this.position)
    this.position += bytes.length
  }

  string(value: string | Uint8Array): void {
    if (typeof value === 'string' && this.putAsInteger(value)) return
    const { length } = value
    this.reserve(2 * LONGEST_PREFIX + length)
    const start = this.position
    this.length(length)
    if (typeof value !== 'string') this.buffer.set(value, this.position)
    else if (length > LONGEST_COPIED_BY_LOOP) this.buffer.write(value, this.position, 'latin1')
    else
      for (let index = 0; index < length; index++)
        this.buffer[this.position + index] = value.charCodeAt(index)
    this.position += length
    if (this.compression && length > LONGEST_UNCOMPRESSED && length <= LONGEST_COMPRESSED) {
      this.compressLast(start, length)
    }
  }

  private putAsInteger(text: string): boolean {
    if (text.length > 11 || !(text.charCodeAt(0) <= 0x39)) return false
    const value = Number(text) | 0
    if (String(value) !== text) return false
    const sizeLog = value === (value << 24) >> 24 ? 0 : value === (value << 16) >> 16 ? 1 : 2
    this.reserve(5)
    this.buffer[this.position] = Prefix.int8 + sizeLog
    this.position = this.buffer.writeIntLE(value, this.position + 1, 1 << sizeLog)
    return true
  }

  /** Replaces the string of `length` bytes that was just written at `start`, if it shrinks. */
  private compressLast(start: number, length: number): void {
    compressed ??= Buffer.allocUnsafeSlow(LONGEST_COMPRESSED)
    const size = compress(this.buffer, this.position - length, this.position, compressed, length - LEAST_GAIN)
    if (size === 0) return
    this.compressedAway += length - size
    this.position = start
    this.byte(Prefix.lzf)
    this.length(size)
    this.length(length)
    this.reserve(size)
    for (let index = 0; index < size; index++) this.buffer[this.position++] = compressed[index]!
  }

  private reserve(size: number): void {
    if (this.position + size <= this.buffer.length) return
    this.seal()
    this.buffer = Buffer.allocUnsafe(Math.max(size, Math.min(4 * this.buffer.length, CHUNK_SIZE)))
    this.start = this.position = 0
  }

  private seal(): void {
    if (this.position === this.start) return
    this.full.push(this.buffer.subarray(this.start, this.position))
    this.fullSize += this.position - this.start
    this.start = this.position
  }
}
