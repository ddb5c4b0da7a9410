import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey, flagged } from '../../dispatch/keys.js'
import { excerpt } from '../../errors.js'
import { ReplyError } from '../../resp/reply.js'
import { applyDeadline, parseDeadline, type TimeUnit } from '../deadline.js'

/** Whether a new deadline may replace the present one, which is `Infinity` for a key that has none. */
type Condition = (present: number, deadline: number) => boolean

const CONDITIONS = new Map<string, Condition>([
  ['NX', (present) => present === Infinity],
  ['XX', (present) => present !== Infinity],
  ['GT', (present, deadline) => deadline > present],
  ['LT', (present, deadline) => deadline < present],
])

function readConditions(args: Arguments): Condition[] {
  const names = args.rest().map((word) => {
    if (!CONDITIONS.has(word.toUpperCase())) throw new ReplyError(`ERR Unsupported option ${excerpt(word)}`)
    return word.toUpperCase()
  })
  if (names.includes('NX') && names.some((name) => name !== 'NX')) {
    throw new ReplyError('ERR NX and XX, GT or LT options at the same time are not compatible')
  }
  if (names.includes('GT') && names.includes('LT')) {
    throw new ReplyError('ERR GT and LT options at the same time are not compatible')
  }
  return names.map((name) => CONDITIONS.get(name)!)
}

function defineExpire(name: string, unit: TimeUnit) {
  return defineCommand({
    name,
    arity: -3,
    flags: ['write', 'fast'],
    keys: flagged(firstKey, 'RW', 'update'),
    run(context, args) {
      const { db, now } = context
      const key = args.key()
      const time = args.string()
      const conditions = args.done ? undefined : readConditions(args)
      const deadline = parseDeadline(time, unit, now, name)
      if (db.findValue(key) === undefined) return 0
      if (conditions?.some((holds) => !holds(db.expiresAt(key) ?? Infinity, deadline))) return 0
      applyDeadline(context, key, deadline, conditions && [...new Set(args.argv.slice(3))])
      return 1
    },
  })
}

export const expire = defineExpire('expire', 'EX')
export const pexpire = defineExpire('pexpire', 'PX')
export const expireat = defineExpire('expireat', 'EXAT')
export const pexpireat = defineExpire('pexpireat', 'PXAT')

function defineTtl(name: string, unitMs: number, origin: 'now' | 'epoch') {
  return defineCommand({
    name,
    arity: 2,
    flags: ['readonly', 'fast'],
    keys: firstKey,
    tips: origin === 'now' ? ['nondeterministic_output'] : [],
    run({ db, now }, args) {
      const key = args.key()
      if (db.inspect(key) === undefined) return -2
      const deadline = db.expiresAt(key)
      if (deadline === undefined) return -1
      return Math.round(Math.max(0, origin === 'now' ? deadline - now : deadline) / unitMs)
    },
  })
}

export const ttl = defineTtl('ttl', 1000, 'now')
export const pttl = defineTtl('pttl', 1, 'now')
export const expiretime = defineTtl('expiretime', 1000, 'epoch')
export const pexpiretime = defineTtl('pexpiretime', 1, 'epoch')

export const persist = defineCommand({
  name: 'persist',
  arity: 2,
  flags: ['write', 'fast'],
  keys: flagged(firstKey, 'RW', 'update'),
  run({ db }, args) {
    const key = args.key()
    return db.findValue(key) === undefined ? 0 : +db.persist(key)
  },
})
