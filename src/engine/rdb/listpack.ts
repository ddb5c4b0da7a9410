// A listpack: its size in bytes (4), its count of elements (2), the elements, and 0xff. An element is a number or
// a string, followed by its own size, which lets Redis walk backwards.
import { RdbError, RdbTooLarge } from './format.js'

const HEADER_SIZE = 6
const UNKNOWN_COUNT = 0xffff
const END = 0xff
const STRING_6 = 0x80
const INT_13 = 0xc0
const STRING_12 = 0xe0
const STRING_32 = 0xf0
const INT_16 = 0xf1
const INT_32 = 0xf3
const INT_64 = 0xf4

/** The size of the field that repeats an element's size. The odd bounds are Redis's. */
function trailerSize(size: number): number {
  return size <= 127 ? 1 : size < 16383 ? 2 : size < 2097151 ? 3 : size < 268435455 ? 4 : 5
}

function damaged(): RdbError {
  return new RdbError('a listpack is damaged')
}

/** The elements in order, with numbers in decimal. */
export function readListpack(bytes: Buffer, mostElements = Infinity): string[] {
  const end = bytes.length - 1
  if (end < HEADER_SIZE || bytes.readUInt32LE(0) !== bytes.length || bytes[end] !== END) throw damaged()
  const elements: string[] = []
  for (let at = HEADER_SIZE; at < end;) {
    const first = bytes[at]!
    const size = elementSize(bytes, at, first)
    const next = at + size + trailerSize(size)
    if (next > end) throw damaged()
    if (elements.push(readElement(bytes, at, first, size)) > mostElements) throw new RdbTooLarge()
    at = next
  }
  const count = bytes.readUInt16LE(4)
  if (count !== UNKNOWN_COUNT && count !== elements.length) throw damaged()
  return elements
}

function elementSize(bytes: Buffer, at: number, first: number): number {
  if (first < STRING_6) return 1
  if (first < INT_13) return 1 + (first & 0x3f)
  if (first < STRING_12) return 2
  if (first < STRING_32) return 2 + (((first & 0x0f) << 8) | bytes[at + 1]!)
  if (first === STRING_32 && at + 5 <= bytes.length) return 5 + bytes.readUInt32LE(at + 1)
  if (first >= INT_16 && first <= INT_32) return 3 + first - INT_16
  if (first === INT_64) return 9
  throw damaged()
}

function readElement(bytes: Buffer, at: number, first: number, size: number): string {
  if (first < STRING_6) return String(first)
  if (first < INT_13) return bytes.toString('latin1', at + 1, at + size)
  if (first < STRING_12) return String((((first << 8) | bytes[at + 1]!) << 19) >> 19)
  if (first < STRING_32) return bytes.toString('latin1', at + 2, at + size)
  if (first === STRING_32) return bytes.toString('latin1', at + 5, at + size)
  return String(first === INT_64 ? bytes.readBigInt64LE(at + 1) : bytes.readIntLE(at + 1, size - 1))
}

/** Strings are stored as strings and numbers as numbers. A `bigint` is taken modulo 2^64. */
export function writeListpack(elements: readonly (string | number | bigint)[]): Buffer {
  const longestOverhead = 10
  let room = HEADER_SIZE + 1
  for (const element of elements) room += longestOverhead + (typeof element === 'string' ? element.length : 0)
  const bytes = Buffer.allocUnsafe(room)
  let at = HEADER_SIZE
  for (const element of elements) {
    const end = typeof element === 'string' ? putString(bytes, at, element) : putInteger(bytes, at, element)
    at = putTrailer(bytes, end, end - at)
  }
  bytes[at++] = END
  bytes.writeUInt32LE(at, 0)
  bytes.writeUInt16LE(Math.min(elements.length, UNKNOWN_COUNT), 4)
  return bytes.subarray(0, at)
}

function putString(bytes: Buffer, at: number, text: string): number {
  if (text.length < 64) at = bytes.writeUInt8(STRING_6 | text.length, at)
  else if (text.length < 4096) at = bytes.writeUInt16BE((STRING_12 << 8) | text.length, at)
  else at = bytes.writeUInt32LE(text.length, bytes.writeUInt8(STRING_32, at))
  return at + bytes.write(text, at, 'latin1')
}

function putInteger(bytes: Buffer, at: number, integer: number | bigint): number {
  const value = Number(integer)
  if (value >= 0 && value < 128) return bytes.writeUInt8(value, at)
  if (value >= -4096 && value < 4096) return bytes.writeUInt16BE((INT_13 << 8) | (value & 0x1fff), at)
  if (value === (value | 0)) return bytes.writeInt32LE(value, bytes.writeUInt8(INT_32, at))
  return bytes.writeBigInt64LE(BigInt.asIntN(64, BigInt(integer)), bytes.writeUInt8(INT_64, at))
}

function putTrailer(bytes: Buffer, at: number, size: number): number {
  const groups = trailerSize(size)
  for (let group = groups - 1; group >= 0; group--) {
    bytes[at++] = ((size >>> (7 * group)) & 127) | (group === groups - 1 ? 0 : 128)
  }
  return at
}
