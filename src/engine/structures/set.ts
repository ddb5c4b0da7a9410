import type { Structure } from '../keyspace/value.js'
import { stringBytes } from '../keyspace/value.js'
import { parseInteger } from '../numbers/integers.js'
import { setMaxIntsetEntries } from '../settings/encodings.js'
import type { Settings } from '../settings/settings.js'
import { countLeading } from './binary-search.js'
import { Dict, DICT_BYTES, DICT_ROW_BYTES } from './dict.js'
import { ARRAY_BYTES, SLOT_BYTES, withInserted } from './small-arrays.js'
import { preserved, type UndoLog } from './undo-log.js'

const OBJECT_BYTES = 48
/** Up to here a linear search is as quick as hashing, and an array is a fraction of a `Dict`'s size. */
const MOST_LISTED = 16

/** A number where that is exact, so each integer has one form and `===` works. */
type Integer = number | bigint

function toInteger(member: string): Integer | undefined {
  const integer = parseInteger(member)
  return integer === undefined || Number.isSafeInteger(integer) ? integer : BigInt(member)
}

const positionOf = (sorted: Integer[], integer: Integer) =>
  countLeading(sorted.length, (index) => sorted[index]! < integer)

export class SetValue implements Structure {
  /** The members in rising order, while all are integers and few enough. Then `texts` takes over for good. */
  private integers: Integer[] | undefined = []
  private texts: string[] | Dict<true> | undefined = undefined
  private textBytes = 0

  get type(): 'set' {
    return 'set'
  }

  get encoding(): string {
    return this.integers ? 'intset' : 'hashtable'
  }

  get size(): number {
    const members = this.integers ?? this.texts!
    return Array.isArray(members) ? members.length : members.size
  }

  get isEmpty(): boolean {
    return this.size === 0
  }

  get bytes(): number {
    const tableBytes =
      this.texts instanceof Dict
        ? DICT_BYTES + this.size * DICT_ROW_BYTES
        : ARRAY_BYTES + this.size * SLOT_BYTES
    return OBJECT_BYTES + tableBytes + this.textBytes
  }

  has(member: string): boolean {
    return this.indexOf(member) >= 0
  }

  /** Whether the member is new. */
  add(member: string, settings: Settings): boolean {
    if (this.integers) {
      const integer = toInteger(member)
      if (integer !== undefined) return this.addInteger(this.integers, integer, settings)
      this.expand(this.integers)
    }
    if (this.has(member)) return false
    this.appendText(member)
    return true
  }

  delete(member: string): boolean {
    const index = this.indexOf(member)
    if (index >= 0) this.takeAt(index)
    return index >= 0
  }

  /** Indexes run from 0 to `size - 1`, and hold until the set changes. */
  memberAt(index: number): string {
    const members = this.integers ?? this.texts!
    return Array.isArray(members) ? String(members[index]) : members.keyAt(index)
  }

  takeAt(index: number): string {
    const member = this.memberAt(index)
    const members = this.integers ?? this.texts!
    if (Array.isArray(members)) members.splice(index, 1)
    else members.removeAt(index)
    if (this.texts) this.textBytes -= stringBytes(member)
    return member
  }

  clear(): void {
    this.integers = []
    this.texts = undefined
    this.textBytes = 0
  }

  *members(): Generator<string> {
    for (let index = 0; index < this.size; index++) yield this.memberAt(index)
  }

  toArray(): string[] {
    const members = []
    for (let index = 0; index < this.size; index++) members.push(this.memberAt(index))
    return members
  }

  /** Gives the next cursor. The compact forms are visited whole. */
  scan(cursor: number, count: number, visit: (member: string) => void): number {
    if (this.texts instanceof Dict) return this.texts.scan(cursor, count, visit)
    for (const member of this.members()) visit(member)
    return 0
  }

  checkpoint(undo: UndoLog): void {
    const { textBytes } = this
    const integers = preserved(this.integers, undo)
    const texts = preserved(this.texts, undo)
    undo.onRollBack(() => Object.assign(this, { integers, texts, textBytes }))
  }

  clone(): SetValue {
    const copy = new SetValue()
    if (this.integers) copy.integers = this.integers.slice()
    else copy.expand(this.members())
    return copy
  }

  private indexOf(member: string): number {
    const { integers } = this
    if (!integers) return this.texts!.indexOf(member)
    const integer = toInteger(member)
    if (integer === undefined) return -1
    const index = positionOf(integers, integer)
    return integers[index] === integer ? index : -1
  }

  private addInteger(integers: Integer[], integer: Integer, settings: Settings): boolean {
    const index = positionOf(integers, integer)
    if (integers[index] === integer) return false
    this.integers = withInserted(integers, index, integer)
    if (this.integers.length > settings.get(setMaxIntsetEntries)) this.expand(this.integers)
    return true
  }

  private expand(members: Iterable<Integer | string>): void {
    this.integers = undefined
    this.texts = []
    for (const member of members) this.appendText(String(member))
  }

  private appendText(member: string): void {
    const texts = this.texts!
    this.textBytes += stringBytes(member)
    if (!Array.isArray(texts)) {
      texts.append(member, true)
    } else if (texts.length < MOST_LISTED) {
      this.texts = withInserted(texts, texts.length, member)
    } else {
      this.texts = new Dict<true>()
      for (const text of [...texts, member]) this.texts.append(text, true)
    }
  }
}
