import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, flagged } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { type Reply, ReplyError } from '../../resp/reply.js'
import { asStringValue, MutableString, type StringValue } from '../../structures/mutable-string.js'
import { bitAt, byteOf, parseBitOffset, setBitAt } from './bits.js'

interface Field {
  readonly isSigned: boolean
  readonly width: number
  readonly offset: number
}

interface Operation extends Field {
  /** GET, SET or INCRBY. */
  readonly action: string
  readonly operand: bigint
  /** WRAP, SAT or FAIL. */
  readonly onOverflow: string
}

const ARGUMENTS_OF = new Map(Object.entries({ GET: 2, SET: 3, INCRBY: 3, OVERFLOW: 1 }))

function readField(context: Context, args: Arguments): Field {
  const [, sign, digits] = /^([iu])([1-9]\d?)$/.exec(args.string()) ?? []
  const isSigned = sign === 'i'
  const width = Number(digits)
  if (!(width <= (isSigned ? 64 : 63))) {
    throw new ReplyError(
      'ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.',
    )
  }
  return { isSigned, width, offset: parseBitOffset(context, args.string(), width) }
}

function readOperations(context: Context, args: Arguments): Operation[] {
  const operations: Operation[] = []
  let onOverflow = 'WRAP'
  while (!args.done) {
    const action = args.keyword()
    if (args.remaining < (ARGUMENTS_OF.get(action) ?? Infinity)) throw syntaxError()
    if (action === 'OVERFLOW') {
      onOverflow = args.keyword()
      if (!/^(WRAP|SAT|FAIL)$/.test(onOverflow)) throw new ReplyError('ERR Invalid OVERFLOW type specified')
    } else {
      const field = readField(context, args)
      operations.push({ ...field, action, onOverflow, operand: action === 'GET' ? 0n : args.int64() })
    }
  }
  return operations
}

const wrapped = ({ isSigned, width }: Field, number: bigint) =>
  isSigned ? BigInt.asIntN(width, number) : BigInt.asUintN(width, number)

function load(value: StringValue, field: Field): bigint {
  let digits = '0b'
  for (let bit = 0; bit < field.width; bit++) digits += bitAt(value, field.offset + bit)
  return wrapped(field, BigInt(digits))
}

function store(value: MutableString, { width, offset }: Field, number: bigint): void {
  const digits = BigInt.asUintN(width, number).toString(2).padStart(width, '0')
  for (let bit = 0; bit < width; bit++) setBitAt(value, offset + bit, digits[bit] === '1' ? 1 : 0)
}

/** What the field is to hold, or `undefined` if that overflows and may not. */
function resultOf(operation: Operation, old: bigint): bigint | undefined {
  const { action, isSigned, onOverflow, operand, width } = operation
  // Redis reads a negative number for an unsigned field as a very large one.
  const wanted = action === 'INCRBY' ? old + operand : isSigned ? operand : BigInt.asUintN(64, operand)
  const result = wrapped(operation, wanted)
  if (result === wanted || onOverflow === 'WRAP') return result
  if (onOverflow === 'FAIL') return undefined
  const largest = 2n ** BigInt(isSigned ? width - 1 : width) - 1n
  return wanted > largest ? largest : wrapped(operation, largest + 1n)
}

function runBitfield(context: Context, args: Arguments, mayWrite: boolean): Reply {
  const key = args.key()
  const operations = readOperations(context, args)
  const writes = operations.filter(({ action }) => action !== 'GET')
  if (writes.length === 0) {
    const value = asStringValue(context.db.lookup(key)) ?? ''
    return operations.map((field) => load(value, field))
  }
  if (!mayWrite) throw new ReplyError('ERR BITFIELD_RO only supports the GET subcommand')

  const length = writes.reduce((most, { offset, width }) => Math.max(most, byteOf(offset + width - 1) + 1), 0)
  return context.db.upsert(key, MutableString, (value, changed) => {
    let hasChanged = length > value.length
    context.memory.requireRoomToStore(value.growthTo(length))
    value.extend(length)
    const replies = operations.map((operation) => {
      const old = load(value, operation)
      const result = operation.action === 'GET' ? old : resultOf(operation, old)
      if (result === undefined) return null
      if (result !== old) store(value, operation, result)
      hasChanged ||= result !== old
      return operation.action === 'SET' ? old : result
    })
    if (hasChanged) changed('setbit')
    return replies
  })
}

export const bitfield = defineCommand({
  name: 'bitfield',
  arity: -2,
  flags: ['write', 'denyoom'],
  keys: flagged(firstKey, 'RW', 'access', 'update', 'variable_flags'),
  run: (context, args) => runBitfield(context, args, true),
})

export const bitfieldRo = defineCommand({
  name: 'bitfield_ro',
  arity: -2,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run: (context, args) => runBitfield(context, args, false),
})
