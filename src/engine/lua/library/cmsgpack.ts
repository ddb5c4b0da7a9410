import { type Arguments, badArgument, int32At, MAX_VALUES, stringAt } from '../runtime/arguments.js'
import { spend } from '../runtime/budget.js'
import { index, rawAssign } from '../runtime/operators.js'
import { fail, NATIVE } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { TextBuilder } from '../runtime/text-builder.js'
import type { Results, Value } from '../runtime/values.js'
import { packFloat, packInteger, unpackFloat, unpackInteger } from './binary.js'

// Tables below this depth are packed as nil, which is what ends a cycle.
const MAX_NESTING = 16
const TAG = { nil: 0xc0, false: 0xc2, true: 0xc3, float: 0xca, double: 0xcb, unsigned: 0xcc, signed: 0xd0 }
const INTEGER_SIZES = [1, 2, 4, 8]

/** A short length is part of the tag `fixed`. A longer one follows the tag `sized`, or the next ones for more bytes. */
interface Container {
  readonly fixed: number
  readonly fixedLimit: number
  readonly sized: number
  readonly sizes: readonly number[]
}

const STRING: Container = { fixed: 0xa0, fixedLimit: 32, sized: 0xd9, sizes: [1, 2, 4] }
const ARRAY: Container = { fixed: 0x90, fixedLimit: 16, sized: 0xdc, sizes: [2, 4] }
const MAP: Container = { fixed: 0x80, fixedLimit: 16, sized: 0xde, sizes: [2, 4] }

const byte = String.fromCharCode

/** The smallest form that holds `value`, among those whose tags run from `firstTag`. */
function packSized(value: number, firstTag: number, sizes: readonly number[]): string {
  const form = sizes.findIndex((size) => (value < 0 ? value >= -(256 ** size) / 2 : value < 256 ** size))
  return byte(firstTag + form) + packInteger(value, sizes[form] ?? 0)
}

function packHeader({ fixed, fixedLimit, sized, sizes }: Container, length: number): string {
  return length < fixedLimit ? byte(fixed + length) : packSized(length, sized, sizes)
}

function packNumber(value: number): string {
  if (!Number.isInteger(value) || value >= 2 ** 63 || value < -(2 ** 63)) {
    return Math.fround(value) === value
      ? byte(TAG.float) + packFloat(value, 4)
      : byte(TAG.double) + packFloat(value, 8)
  }
  if (value >= -32 && value < 128) return byte(value & 255)
  return packSized(value, value < 0 ? TAG.signed : TAG.unsigned, INTEGER_SIZES)
}

function packValue(packed: TextBuilder, value: Value, depth: number): void {
  if (typeof value === 'string') packed.add(packHeader(STRING, value.length) + value)
  else if (typeof value === 'number') packed.add(packNumber(value))
  else if (typeof value === 'boolean') packed.add(byte(value ? TAG.true : TAG.false))
  else if (value instanceof LuaTable && depth < MAX_NESTING) packTable(packed, value, depth + 1)
  else packed.add(byte(TAG.nil))
}

function packTable(packed: TextBuilder, table: LuaTable, depth: number): void {
  let count = 0
  let largestKey = 0
  for (const [key] of table.entries()) {
    count++
    largestKey =
      typeof key === 'number' && Number.isInteger(key) && key > 0 ? Math.max(largestKey, key) : Infinity
  }
  packed.add(packHeader(largestKey === count ? ARRAY : MAP, count))
  if (largestKey === count)
    for (let key = 1; key <= count; key++) packValue(packed, index(table, key, NATIVE), depth)
  else for (const entry of table.entries()) for (const part of entry) packValue(packed, part, depth)
}

class Unpacker {
  constructor(
    private readonly packed: string,
    public offset: number,
  ) {}

  value(): Value {
    spend(1)
    const tag = this.take(1).charCodeAt(0)
    if (tag < 0x80 || tag >= 0xe0) return (tag << 24) >> 24
    if (tag === TAG.nil) return undefined
    if (tag === TAG.false || tag === TAG.true) return tag === TAG.true
    if (tag === TAG.float || tag === TAG.double) return unpackFloat(this.take(tag === TAG.float ? 4 : 8))
    const size = INTEGER_SIZES[tag - TAG.unsigned] ?? INTEGER_SIZES[tag - TAG.signed]
    // cmsgpack reads even an unsigned 64-bit integer into a signed one.
    if (size !== undefined) return unpackInteger(this.take(size), tag >= TAG.signed || size === 8)

    for (const container of [STRING, ARRAY, MAP]) {
      const length = this.length(container, tag)
      if (length === undefined) continue
      if (container === STRING) return this.take(length)
      const table = new LuaTable()
      for (let at = 1; at <= length; at++)
        rawAssign(table, container === MAP ? this.value() : at, this.value(), NATIVE)
      return table
    }
    return fail('Bad data format in input.')
  }

  private length({ fixed, fixedLimit, sized, sizes }: Container, tag: number): number | undefined {
    if (tag >= fixed && tag < fixed + fixedLimit) return tag - fixed
    const size = sizes[tag - sized]
    return size === undefined ? undefined : unpackInteger(this.take(size), false)
  }

  private take(count: number): string {
    if (this.offset + count > this.packed.length) fail('Missing bytes in input.')
    return this.packed.slice(this.offset, (this.offset += count))
  }
}

/** With a limit or an offset, the first result is the offset to go on from, or -1 at the end. */
function unpack(args: Arguments, limit: number, offset: number): Results {
  const packed = stringAt(args, 0)
  if (offset < 0 || limit < 0)
    fail(`Invalid request to unpack with offset of ${offset} and limit of ${packed.length}.`)
  if (offset > packed.length) fail(`Start offset ${offset} greater than input length ${packed.length}.`)
  const takesAll = limit === 0 && offset === 0
  const unpacker = new Unpacker(packed, offset)
  const values: Value[] = []
  while (unpacker.offset < packed.length && (takesAll || values.length < limit)) {
    if (values.push(unpacker.value()) >= MAX_VALUES) {
      fail('stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)')
    }
  }
  return takesAll ? values : [unpacker.offset === packed.length ? -1 : unpacker.offset, ...values]
}

export const cmsgpackLibrary: Record<string, Value> = {
  // Scripts can read these, so they are those of the library that this one stands in for.
  _NAME: 'cmsgpack',
  _VERSION: 'lua-cmsgpack 0.4.0',
  _COPYRIGHT: 'Copyright (C) 2012, Salvatore Sanfilippo',
  _DESCRIPTION: 'MessagePack C implementation for Lua',
  pack(...args) {
    if (args.length === 0) badArgument(-1, 'MessagePack pack needs input.')
    const packed = new TextBuilder()
    for (const value of args) packValue(packed, value, 0)
    return packed.finish()
  },
  unpack: (...args) => unpack(args, 0, 0),
  unpack_one: (...args) => unpack(args, 1, int32At(args, 1, 0)),
  unpack_limit: (...args) => unpack(args, int32At(args, 1), int32At(args, 2, 0)),
}
