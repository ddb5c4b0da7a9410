import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { ReplyError } from '../../resp/reply.js'
import { HashValue } from '../../structures/hash.js'
import { updates } from '../collections/key-roles.js'
import { invalidExpiry, parseDeadline, type TimeUnit } from '../deadline.js'
import { deadlineEffect } from './deadline-effect.js'

/** What the commands answer for each field. */
const Outcome = { noField: -2, noDeadline: -1, conditionFailed: 0, changed: 1, deleted: 2 } as const

/** Redis's limit, in the year 4199. */
const LATEST_DEADLINE = 2 ** 46 - 1

/** A field with no deadline counts as one that expires last. */
type Condition = (current: number, wanted: number) => boolean
const CONDITIONS = new Map<string, Condition>([
  ['NX', (current) => current === Infinity],
  ['XX', (current) => current !== Infinity],
  ['GT', (current, wanted) => wanted > current],
  ['LT', (current, wanted) => wanted < current],
])

function readFields(args: Arguments, badCount = 'ERR Number of fields must be a positive integer'): string[] {
  if (!args.accept('FIELDS'))
    throw new ReplyError('ERR Mandatory argument FIELDS is missing or not at the right position')
  if (args.integerIn(1, Infinity, badCount) !== args.remaining)
    throw new ReplyError('ERR The `numfields` parameter must match the number of arguments')
  return args.rest()
}

function readExpiry(args: Arguments, unit: TimeUnit, now: number, name: string) {
  const time = args.peek()!
  if (args.integer() < 0) throw new ReplyError('ERR invalid expire time, must be >= 0')
  const deadline = parseDeadline(time, unit, now, name)
  if (deadline > LATEST_DEADLINE) throw invalidExpiry(name)
  const condition = CONDITIONS.get(args.peek()!.toUpperCase())
  if (condition) args.position++
  return {
    deadline,
    condition,
    fields: readFields(args, 'ERR Parameter `numFields` should be greater than 0'),
  }
}

// For an absent key `upsert` gives an empty hash. It has none of the fields, so it never changes and is not kept.
const defineExpire = (name: string, unit: TimeUnit) =>
  defineCommand({
    name,
    arity: -6,
    flags: ['write', 'fast'],
    keys: updates(firstKey),
    run({ db, now, propagate }, args) {
      const key = args.key()
      return db.upsert(key, HashValue, (hash, changed) => {
        const { deadline, condition, fields } = readExpiry(args, unit, now, name)
        const deletes = db.isPast(deadline)
        const outcomes = fields.map((field) => {
          if (hash.get(field) === undefined) return Outcome.noField
          if (condition?.(hash.deadlineOf(field) ?? Infinity, deadline) === false)
            return Outcome.conditionFailed
          if (deletes) hash.delete(field)
          else hash.setDeadline(field, deadline)
          return deletes ? Outcome.deleted : Outcome.changed
        })
        const affected = fields.filter((_, at) => outcomes[at]! >= Outcome.changed)
        if (affected.length === 0) return outcomes
        changed(deletes ? 'hdel' : 'hexpire', affected.length)
        propagate(deletes ? ['HDEL', key, ...affected] : deadlineEffect(key, deadline, affected))
        return outcomes
      })
    },
  })

export const hexpire = defineExpire('hexpire', 'EX')
export const hpexpire = defineExpire('hpexpire', 'PX')
export const hexpireat = defineExpire('hexpireat', 'EXAT')
export const hpexpireat = defineExpire('hpexpireat', 'PXAT')

export const hpersist = defineCommand({
  name: 'hpersist',
  arity: -5,
  flags: ['write', 'fast'],
  keys: updates(firstKey),
  run: ({ db }, args) =>
    db.upsert(args.key(), HashValue, (hash, changed) => {
      let persisted = 0
      const outcomes = readFields(args).map((field) => {
        if (hash.get(field) === undefined) return Outcome.noField
        if (hash.deadlineOf(field) === undefined) return Outcome.noDeadline
        hash.setDeadline(field, undefined)
        persisted++
        return Outcome.changed
      })
      if (persisted > 0) changed('hpersist', persisted)
      return outcomes
    }),
})

const defineTtl = (name: string, { unitMs, isRelative }: { unitMs: number; isRelative: boolean }) =>
  defineCommand({
    name,
    arity: -5,
    flags: ['readonly', 'fast'],
    keys: firstKey,
    tips: isRelative ? ['nondeterministic_output'] : [],
    run({ db, now }, args) {
      const hash = db.read(args.key(), HashValue)
      return readFields(args).map((field) => {
        if (hash?.getLive(field, db) === undefined) return Outcome.noField
        const deadline = hash.deadlineOf(field)
        if (deadline === undefined) return Outcome.noDeadline
        return Math.ceil((deadline - (isRelative ? now : 0)) / unitMs)
      })
    },
  })

export const httl = defineTtl('httl', { unitMs: 1000, isRelative: true })
export const hpttl = defineTtl('hpttl', { unitMs: 1, isRelative: true })
export const hexpiretime = defineTtl('hexpiretime', { unitMs: 1000, isRelative: false })
export const hpexpiretime = defineTtl('hpexpiretime', { unitMs: 1, isRelative: false })
