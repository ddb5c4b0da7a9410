// The packed forms that are read and never written. Each gives its elements in order, with numbers in decimal.
import { RdbError, RdbTooLarge } from './format.js'

const END = 0xff
/** In place of a one-byte length: four bytes of length follow. */
const LONG_LENGTH = 0xfe

class Cursor {
  position = 0

  constructor(
    private readonly bytes: Buffer,
    private readonly form: string,
  ) {}

  require(condition: boolean): void {
    if (!condition) throw new RdbError(`${this.form} is damaged`)
  }

  skip(size: number): number {
    this.require(this.position + size <= this.bytes.length)
    return (this.position += size) - size
  }

  unsigned(size: number): number {
    return this.bytes.readUIntLE(this.skip(size), size)
  }

  signed(size: number): number | bigint {
    const at = this.skip(size)
    return size === 8 ? this.bytes.readBigInt64LE(at) : this.bytes.readIntLE(at, size)
  }

  text(size: number): string {
    return this.bytes.toString('latin1', this.skip(size), this.position)
  }

  length(): number {
    const first = this.unsigned(1)
    return first === LONG_LENGTH ? this.unsigned(4) : first
  }

  atEnd(): boolean {
    if (this.bytes[this.position] !== END) return false
    this.require(this.position === this.bytes.length - 1)
    return true
  }
}

/** A small set of integers: their width, their count, and the integers in rising order. */
export function readIntset(bytes: Buffer, mostElements = Infinity): string[] {
  const cursor = new Cursor(bytes, 'an intset')
  const width = cursor.unsigned(4)
  const count = cursor.unsigned(4)
  cursor.require([2, 4, 8].includes(width) && cursor.position + width * count === bytes.length)
  if (count > mostElements) throw new RdbTooLarge()
  return Array.from({ length: count }, () => String(cursor.signed(width)))
}

const ZIPLIST_INTEGER_SIZES: Record<number, number> = { 0xfe: 1, 0xc0: 2, 0xf0: 3, 0xd0: 4, 0xe0: 8 }

/** What Redis used before 7.0 where it now uses a listpack. */
export function readZiplist(bytes: Buffer, mostElements = Infinity): string[] {
  const cursor = new Cursor(bytes, 'a ziplist')
  cursor.require(cursor.unsigned(4) === bytes.length)
  cursor.skip(4) // Where the last element starts.
  const count = cursor.unsigned(2)
  const elements: string[] = []
  for (let previousSize = 0; !cursor.atEnd();) {
    const start = cursor.position
    cursor.require(cursor.length() === previousSize)
    const first = cursor.unsigned(1)
    const integerSize = ZIPLIST_INTEGER_SIZES[first]
    if (first < 0x40) elements.push(cursor.text(first))
    else if (first < 0x80) elements.push(cursor.text(((first & 0x3f) << 8) | cursor.unsigned(1)))
    else if (first < 0xc0) elements.push(cursor.text(bytes.readUInt32BE(cursor.skip(4))))
    else if (integerSize) elements.push(String(cursor.signed(integerSize)))
    else {
      cursor.require(first >= 0xf1 && first <= 0xfd)
      elements.push(String(first - 0xf1))
    }
    if (elements.length > mostElements) throw new RdbTooLarge()
    previousSize = cursor.position - start
  }
  cursor.require(count === 0xffff || count === elements.length)
  return elements
}

/** A small hash, before Redis 2.6. Gives fields and values in turn. */
export function readZipmap(bytes: Buffer, mostElements = Infinity): string[] {
  const cursor = new Cursor(bytes, 'a zipmap')
  const count = cursor.unsigned(1)
  const elements: string[] = []
  while (!cursor.atEnd()) {
    elements.push(cursor.text(cursor.length()))
    const length = cursor.length()
    const unused = cursor.unsigned(1)
    elements.push(cursor.text(length))
    cursor.skip(unused)
    if (elements.length > mostElements) throw new RdbTooLarge()
  }
  cursor.require(count >= LONG_LENGTH || count * 2 === elements.length)
  return elements
}
