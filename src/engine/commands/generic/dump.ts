import { defineCommand } from '../../dispatch/command.js'
import { firstKey, flagged } from '../../dispatch/keys.js'
import { notInteger, outOfMemory, syntaxError } from '../../errors.js'
import { parseInteger } from '../../numbers/integers.js'
import { LATEST_TIME, RdbError, RdbTooLarge } from '../../rdb/format.js'
import { dumpValue, hasValidFooter, restoreValue } from '../../rdb/payload.js'
import { OK, ReplyError } from '../../resp/reply.js'
import type { Arguments } from '../../dispatch/arguments.js'
import type { Context } from '../../dispatch/context.js'
import { place } from './place.js'

export const dump = defineCommand({
  name: 'dump',
  arity: 2,
  flags: ['readonly'],
  tips: ['nondeterministic_output'],
  keys: firstKey,
  run({ db, settings }, args) {
    const value = db.lookup(args.key())
    return value === undefined ? null : dumpValue(value, settings)
  },
})

function readRestoreOptions(args: Arguments) {
  const options = { replace: false, isAbsolute: false }
  const usage: { idleMs?: number; frequency?: number } = {}
  while (!args.done) {
    const option = args.keyword()
    if (option === 'REPLACE') options.replace = true
    else if (option === 'ABSTTL') options.isAbsolute = true
    else if (option === 'IDLETIME' && usage.frequency === undefined) {
      usage.idleMs = args.integer() * 1000
      if (usage.idleMs < 0) throw new ReplyError('ERR Invalid IDLETIME value, must be >= 0')
    } else if (option === 'FREQ' && usage.idleMs === undefined) {
      usage.frequency = args.integer()
      if (usage.frequency < 0 || usage.frequency > 255) {
        throw new ReplyError('ERR Invalid FREQ value, must be >= 0 and <= 255')
      }
    } else throw syntaxError()
  }
  return { ...options, usage }
}

function decode({ memory, settings, isReplaying }: Context, payload: string) {
  const bytes = Buffer.from(payload, 'latin1')
  if (!hasValidFooter(bytes)) throw new ReplyError('ERR DUMP payload version or checksum are wrong')
  try {
    // Half, to leave room for the copies that decoding makes. A value that was once taken must be taken again.
    return restoreValue(bytes, settings, isReplaying ? memory.heapRoom : memory.heapRoom / 2)
  } catch (error) {
    if (error instanceof RdbTooLarge) throw outOfMemory()
    throw error instanceof RdbError ? new ReplyError('ERR Bad data format') : error
  }
}

function runRestore(context: Context, args: Arguments) {
  const { db, now, propagateAs } = context
  const key = args.key()
  const ttlText = args.string()
  const payload = args.string()
  const { replace, isAbsolute, usage } = readRestoreOptions(args)
  if (!replace && db.findValue(key) !== undefined)
    throw new ReplyError('BUSYKEY Target key name already exists.')
  const ttl = parseInteger(ttlText)
  if (ttl === undefined) throw notInteger()
  if (ttl < 0) throw new ReplyError('ERR Invalid TTL value, must be >= 0')
  const value = decode(context, payload)

  const expiresAt = ttl === 0 ? undefined : Math.min(isAbsolute ? ttl : now + ttl, LATEST_TIME)
  if (expiresAt !== undefined && db.isPast(expiresAt)) {
    if (db.delete(key)) propagateAs('DEL', key)
    return OK
  }
  place(db, key, value, expiresAt)
  db.notify(key, 'restore')
  if (expiresAt !== undefined && !isAbsolute) {
    context.propagate([args.argv[0]!, key, String(BigInt(expiresAt)), ...args.argv.slice(3), 'ABSTTL'])
  } else context.propagate(args.argv)
  // Last, since looking the key up removes a hash's expired fields, and that effect must follow this one.
  db.setUsage(key, usage)
  return OK
}

const restoreBasics = {
  arity: -4,
  keys: flagged(firstKey, 'OW', 'update'),
  categories: ['dangerous'],
  run: runRestore,
}

export const restore = defineCommand({ ...restoreBasics, name: 'restore', flags: ['write', 'denyoom'] })

/** What MIGRATE sends within a cluster. */
export const restoreAsking = defineCommand({
  ...restoreBasics,
  name: 'restore-asking',
  flags: ['write', 'denyoom', 'asking'],
})
