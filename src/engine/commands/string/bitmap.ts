import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey, flagged, keyAt, keyRange } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { ReplyError } from '../../resp/reply.js'
import { asStringValue, MutableString, type StringValue } from '../../structures/mutable-string.js'
import { bitAt, byteOf, bytesIn, parseBitOffset, setBitAt } from './bits.js'
import { clampRange } from './clamp-range.js'

const ONES_IN_BYTE = Uint8Array.from(
  { length: 256 },
  (_, byte) => byte.toString(2).replaceAll('0', '').length,
)

export const getbit = defineCommand({
  name: 'getbit',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run(context, args) {
    const key = args.key()
    const offset = parseBitOffset(context, args.string())
    return bitAt(asStringValue(context.db.lookup(key)) ?? '', offset)
  },
})

export const setbit = defineCommand({
  name: 'setbit',
  arity: 4,
  flags: ['write', 'denyoom'],
  keys: firstKey,
  run(context, args) {
    const key = args.key()
    const offset = parseBitOffset(context, args.string())
    const bit = args.integerIn(0, 1, 'ERR bit is not an integer or out of range')
    return context.db.upsert(key, MutableString, (value, changed) => {
      const grows = byteOf(offset) >= value.length
      context.memory.requireRoomToStore(value.growthTo(byteOf(offset) + 1))
      value.extend(byteOf(offset) + 1)
      const old = setBitAt(value, offset, bit)
      if (grows || old !== bit) changed('setbit')
      return old
    })
  },
})

/** How many bits a position stands for. */
function parseUnit(word = 'BYTE'): number {
  if (!/^(bit|byte)$/i.test(word)) throw syntaxError()
  return word.toUpperCase() === 'BIT' ? 1 : 8
}

/** A range in `unit`s, as the bits from `from` up to `to`. */
function bitRange(value: StringValue, start: number, end: number, unit: number): [from: number, to: number] {
  const [first, last] = clampRange(start, end, (value.length * 8) / unit)
  return [first * unit, (last + 1) * unit]
}

function countOnes(value: StringValue, from: number, to: number): number {
  let ones = 0
  for (; from < to && from % 8 !== 0; from++) ones += bitAt(value, from)
  while (from < to && to % 8 !== 0) ones += bitAt(value, --to)
  const bytes = from < to ? bytesIn(value, from / 8, to / 8) : []
  for (let index = 0; index < bytes.length; index++) ones += ONES_IN_BYTE[bytes[index]!]!
  return ones
}

function findBit(value: StringValue, bit: number, from: number, to: number): number {
  const firstByte = byteOf(from)
  const bytes = bytesIn(value, firstByte, Math.ceil(to / 8))
  const withoutBit = bit === 1 ? 0 : 0xff
  for (let index = 0; index < bytes.length; index++) {
    if (bytes[index] === withoutBit) continue
    const start = (firstByte + index) * 8
    for (let at = Math.max(from, start); at < Math.min(to, start + 8); at++)
      if (bitAt(value, at) === bit) return at
  }
  return -1
}

export const bitcount = defineCommand({
  name: 'bitcount',
  arity: -2,
  flags: ['readonly'],
  keys: firstKey,
  run({ db }, args) {
    const value = asStringValue(db.lookup(args.key()))
    if (value === undefined) return 0
    if (args.done) return countOnes(value, 0, value.length * 8)
    if (args.remaining !== 2 && args.remaining !== 3) throw syntaxError()
    const start = args.integer()
    const end = args.integer()
    if (start < 0 && end < start) return 0
    return countOnes(value, ...bitRange(value, start, end, parseUnit(args.peek())))
  },
})

export const bitpos = defineCommand({
  name: 'bitpos',
  arity: -3,
  flags: ['readonly'],
  keys: firstKey,
  run({ db }, args) {
    const key = args.key()
    const bit = args.integer()
    if (bit !== 0 && bit !== 1) throw new ReplyError('ERR The bit argument must be 1 or 0.')
    const value = asStringValue(db.lookup(key))
    if (value === undefined) return bit === 1 ? -1 : 0
    if (args.remaining > 3) throw syntaxError()
    const start = args.done ? 0 : args.integer()
    const unit = parseUnit(args.argv[5])
    const hasEnd = !args.done
    const [from, to] = bitRange(value, start, hasEnd ? args.integer() : -1, unit)
    if (from >= to) return -1
    const position = findBit(value, bit, from, to)
    // With no end given, the string counts as followed by zeros.
    return position < 0 && bit === 0 && !hasEnd ? to : position
  },
})

type BitOperation = (left: number, right: number) => number

const OPERATIONS = new Map<string, BitOperation>([
  ['AND', (left, right) => left & right],
  ['OR', (left, right) => left | right],
  ['XOR', (left, right) => left ^ right],
  ['NOT', (_, right) => ~right],
])

function readOperation(args: Arguments): BitOperation {
  const name = args.keyword()
  const operation = OPERATIONS.get(name)
  if (operation === undefined) throw syntaxError()
  if (name === 'NOT' && args.remaining !== 2) {
    throw new ReplyError('ERR BITOP NOT must be called with a single source key.')
  }
  return operation
}

export const bitop = defineCommand({
  name: 'bitop',
  arity: -4,
  flags: ['write', 'denyoom'],
  keys: [flagged(keyAt(2), 'OW', 'update'), flagged(keyRange(3, -1), 'RO', 'access')],
  run({ db, memory }, args) {
    const operation = readOperation(args)
    const destination = args.key()
    const sources = args.rest().map((key) => asStringValue(db.lookup(key)) ?? '')
    const result = new MutableString()
    const longest = sources.reduce((most, { length }) => Math.max(most, length), 0)
    memory.requireRoomToStore(longest)
    result.extend(longest)
    const { buffer, length } = result
    if (operation === OPERATIONS.get('AND')) buffer.fill(0xff)
    for (const source of sources) {
      const bytes = bytesIn(source)
      for (let at = 0; at < length; at++)
        buffer[at] = operation(buffer[at]!, at < bytes.length ? bytes[at]! : 0)
    }
    if (length === 0) db.delete(destination)
    else db.set(destination, result, 'set')
    return length
  },
})
