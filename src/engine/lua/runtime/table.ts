import { outOfMemory, reserve, spend } from './budget.js'
import { HashPart, nils } from './hash-part.js'
import type { Value } from './values.js'

// V8 keeps a longer array as a dictionary.
const MAX_SIZE = 2 ** 25
const BYTES_PER_SLOT = 8
const NO_HASH_PART = new HashPart(0)

const ceilLog2 = (count: number) => 32 - Math.clz32(count - 1)

function hashPartFor(count: number): HashPart {
  if (count === 0) return NO_HASH_PART
  if (count > MAX_SIZE) outOfMemory()
  const size = 1 << ceilLog2(count)
  reserve(3 * size * BYTES_PER_SLOT)
  return new HashPart(size)
}

/**
 * A table without its metamethods. It divides its keys between an array and a hash part exactly when Lua 5.1
 * would, because `#` on a table with holes and the order of `next` both show that division.
 */
export class LuaTable {
  metatable: LuaTable | undefined = undefined
  /** Checked by whatever writes on a script's behalf. */
  isReadOnly = false
  private hash: HashPart

  /** Takes over `array` as the values of the keys from 1 up. */
  constructor(
    public array: Value[] = [],
    expectedFields = 0,
  ) {
    this.hash = hashPartFor(expectedFields)
  }

  static of(fields: Record<string, Value>): LuaTable {
    const table = new LuaTable()
    for (const name in fields) table.set(name, fields[name])
    return table
  }

  /** Takes over `items`, and gives the table that adding them one by one would. */
  static list(items: Value[]): LuaTable {
    while ((items.length & (items.length - 1)) !== 0) items.push(undefined)
    return new LuaTable(items)
  }

  /** False if all keys are certain to be whole numbers. */
  get hasFields(): boolean {
    return this.hash !== NO_HASH_PART
  }

  get(key: Value): Value {
    if (typeof key === 'number' && this.isInArray(key)) return this.array[key - 1]
    const slot = key === undefined ? -1 : this.hash.find(key)
    return slot < 0 ? undefined : this.hash.values[slot]
  }

  /** `key` is neither nil nor NaN. */
  set(key: Value, value: Value): void {
    if (typeof key === 'number' && this.isInArray(key)) {
      this.array[key - 1] = value
      return
    }
    const slot = this.hash.find(key)
    if (slot >= 0) this.hash.values[slot] = value
    else if (!this.hash.add(key, value)) {
      this.rehash(key)
      this.set(key, value)
    }
  }

  /** Stores the items of a constructor, from the key `offset + 1` on. */
  setItems(offset: number, items: readonly Value[]): void {
    if (offset + items.length > this.array.length) this.resize(offset + items.length, this.hash.size)
    for (let at = 0; at < items.length; at++) this.array[offset + at] = items[at]
  }

  /** The `#` operator: some key whose value is not nil while that of the next is. */
  length(): number {
    let present = 0
    let absent = this.array.length
    if (absent === 0 || this.array[absent - 1] !== undefined) {
      if (this.hash === NO_HASH_PART) return absent
      present = absent++
      while (this.get(absent) !== undefined) {
        present = absent
        absent *= 2
        if (absent > 2 ** 31) return this.lengthByCounting()
      }
    }
    while (absent - present > 1) {
      const middle = (present + absent) >>> 1
      if (this.get(middle) === undefined) absent = middle
      else present = middle
    }
    return present
  }

  /** The first position from `start` on that holds a value, or -1. Positions run over the array, then the rest. */
  seek(start: number): number {
    const end = this.array.length + this.hash.size
    let position = start
    while (position < end && this.valueAt(position) === undefined) position++
    spend((position - start) >> 4)
    return position < end ? position : -1
  }

  /** -1 if the key has never been there. */
  positionOf(key: Value): number {
    if (typeof key === 'number' && this.isInArray(key)) return key - 1
    const slot = this.hash.find(key)
    return slot < 0 ? -1 : this.array.length + slot
  }

  keyAt(position: number): Value {
    return position < this.array.length ? position + 1 : this.hash.keys[position - this.array.length]
  }

  valueAt(position: number): Value {
    return position < this.array.length
      ? this.array[position]
      : this.hash.values[position - this.array.length]
  }

  /** Gives a function that replaces the value of a field, and is good for as long as no key is added. */
  setterOf(name: string): (value: Value) => void {
    const { values } = this.hash
    const slot = this.hash.find(name)
    return (value) => void (values[slot] = value)
  }

  *entries(): Generator<[key: Value, value: Value]> {
    for (let position = this.seek(0); position >= 0; position = this.seek(position + 1)) {
      spend(1)
      yield [this.keyAt(position), this.valueAt(position)]
    }
  }

  private isInArray(key: number): boolean {
    return (key | 0) === key && key > 0 && key <= this.array.length
  }

  private lengthByCounting(): number {
    let length = 0
    while (this.get(length + 1) !== undefined) length++
    spend(length >> 2)
    return length
  }

  /** Makes the array the largest power of two that would be more than half full. */
  private rehash(newKey: Value): void {
    spend((this.array.length + this.hash.size) >> 2)
    const countsByBits: number[] = []
    let total = 0
    const count = (key: Value) => {
      total++
      if (typeof key !== 'number' || (key | 0) !== key || key <= 0) return
      const bits = ceilLog2(key)
      while (countsByBits.length <= bits) countsByBits.push(0)
      countsByBits[bits] = (countsByBits[bits] ?? 0) + 1
    }
    count(newKey)
    for (let position = 0, end = this.array.length + this.hash.size; position < end; position++) {
      if (this.valueAt(position) !== undefined) count(this.keyAt(position))
    }

    let arraySize = 0
    let inArray = 0
    for (let bits = 0, upToHere = 0; bits < countsByBits.length; bits++) {
      upToHere += countsByBits[bits] ?? 0
      if (upToHere > 2 ** bits / 2) {
        arraySize = 2 ** bits
        inArray = upToHere
      }
    }
    this.resize(arraySize, total - inArray)
  }

  private resize(arraySize: number, fields: number): void {
    const { array, hash } = this
    const newHash = hashPartFor(fields)
    if (arraySize !== array.length) {
      if (arraySize > MAX_SIZE) outOfMemory()
      reserve(arraySize * BYTES_PER_SLOT)
      this.array = nils(arraySize)
      for (let at = Math.min(arraySize, array.length) - 1; at >= 0; at--) this.array[at] = array[at]
    }
    this.hash = newHash
    for (let at = arraySize; at < array.length; at++) if (array[at] !== undefined) this.set(at + 1, array[at])
    for (let slot = hash.size - 1; slot >= 0; slot--) {
      if (hash.values[slot] !== undefined) this.set(hash.keys[slot], hash.values[slot])
    }
  }
}
