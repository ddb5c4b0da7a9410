import { detached } from '../../structures/mutable-string.js'
import {
  type Arguments,
  badArgument,
  integerAt,
  MAX_VALUES,
  numberAt,
  stringAt,
} from '../runtime/arguments.js'
import { spend } from '../runtime/budget.js'

import { fail } from '../runtime/stack.js'
import { TextBuilder } from '../runtime/text-builder.js'
import { asNumber, type Results, untilZeroByte, type Value } from '../runtime/values.js'
import { type ByteOrder, packFloat, packInteger, unpackFloat, unpackInteger } from './binary.js'

// The sizes and the default byte order are those of a 64-bit Linux.
const SIZES: Record<string, number> = {
  b: 1,
  B: 1,
  h: 2,
  H: 2,
  i: 4,
  I: 4,
  l: 8,
  L: 8,
  T: 8,
  f: 4,
  d: 8,
  x: 1,
  c: 1,
  s: 0,
}
const MAX_INTEGER_SIZE = 32
const NATURAL_ALIGNMENT = 8
const MOST_FORMATS_KEPT = 256
const LONGEST_FORMAT_KEPT = 128

interface Field {
  readonly option: string
  readonly size: number
  readonly order: ByteOrder
  /** A field starts at a multiple of this plus one. */
  readonly alignmentMask: number
}

const parsedFormats = new Map<string, readonly Field[]>()

function paddingBefore({ alignmentMask }: Field, offset: number): number {
  return -offset & alignmentMask
}

function fieldsOf(format: string): readonly Field[] {
  let fields = parsedFormats.get(format)
  if (fields === undefined) {
    fields = [...parseFormat(format)]
    if (parsedFormats.size >= MOST_FORMATS_KEPT) parsedFormats.clear()
    if (format.length <= LONGEST_FORMAT_KEPT) parsedFormats.set(detached(format), fields)
  }
  spend(fields.length)
  return fields
}

function* parseFormat(format: string): Generator<Field> {
  let order: ByteOrder = 'little'
  let alignment = 1
  for (const [item, digits] of untilZeroByte(format).matchAll(/[iIc!](\d+)|[^ ]/g)) {
    spend(1)
    const option = item.charAt(0)
    const count = digits === undefined ? undefined : Number(digits)
    if (count !== undefined && count >= 2 ** 31) fail('integral size overflow')
    if (option === '<' || option === '>') order = option === '<' ? 'little' : 'big'
    else if (option === '!') {
      alignment = count ?? NATURAL_ALIGNMENT
      if (alignment === 0 || (alignment & (alignment - 1)) !== 0)
        fail(`alignment ${alignment} is not a power of 2`)
    } else {
      const size = count ?? SIZES[option] ?? badArgument(0, `invalid format option '${option}'`)
      if (option !== 'c' && size > MAX_INTEGER_SIZE)
        fail(`integral size ${size} is larger than limit of ${MAX_INTEGER_SIZE}`)
      const alignmentMask = option === 'c' || size === 0 ? 0 : Math.min(size, alignment) - 1
      yield { option, size, order, alignmentMask }
    }
  }
}

function pack(...given: Arguments): string {
  const format = stringAt(given, 0)
  // The original pushes a nil above its arguments, and its messages show that.
  const args = [...given, undefined]
  const packed = new TextBuilder()
  let at = 1
  for (const field of fieldsOf(format)) {
    const { option, size, order } = field
    if (field.alignmentMask > 0) packed.add('\0'.repeat(paddingBefore(field, packed.length)))
    if (option === 'x') packed.add('\0')
    else if (option === 'f' || option === 'd') packed.add(packFloat(numberAt(args, at++), size, order))
    else if (option === 's') packed.add(`${stringAt(args, at++)}\0`)
    else if (option === 'c') {
      const text = stringAt(args, at++)
      packed.add(text.length < size ? badArgument(at, 'string too short') : text.slice(0, size || undefined))
    } else packed.add(packInteger(numberAt(args, at++), size, order))
  }
  return packed.finish()
}

function unpack(...args: Arguments): Results {
  const format = stringAt(args, 0)
  const packed = stringAt(args, 1)
  let offset = integerAt(args, 2, 1) - 1
  if (offset === -1) badArgument(2, 'offset must be 1 or greater')
  const values: Value[] = []

  function take(count: number): string {
    if (offset < 0 || count < 0 || offset + count > packed.length) badArgument(1, 'data string too short')
    return packed.slice(offset, (offset += count))
  }

  for (const field of fieldsOf(format)) {
    const { option, size, order } = field
    offset += paddingBefore(field, offset)
    const bytes = take(size)
    if (values.length + args.length + 2 > MAX_VALUES) fail('stack overflow (too many results)')
    if (option === 'f' || option === 'd') values.push(unpackFloat(bytes, order))
    else if (option === 'c') {
      values.push(
        size > 0
          ? bytes
          : take(Math.trunc(asNumber(values.pop()) ?? fail("format 'c0' needs a previous size"))),
      )
    } else if (option === 's') {
      const end = packed.indexOf('\0', offset)
      values.push(end < 0 ? fail('unfinished string in data') : take(end + 1 - offset).slice(0, -1))
    } else if (option !== 'x') values.push(unpackInteger(bytes, option >= 'a', order))
  }
  values.push(offset + 1)
  return values
}

function sizeOf(...args: Arguments): number {
  let total = 0
  for (const field of fieldsOf(stringAt(args, 0))) {
    const { option, size } = field
    if (option === 's') badArgument(0, "option 's' has no fixed size")
    if (option === 'c' && size === 0) badArgument(0, "option 'c0' has no fixed size")
    total += paddingBefore(field, total) + size
  }
  return total
}

export const structLibrary: Record<string, Value> = { pack, unpack, size: sizeOf }
