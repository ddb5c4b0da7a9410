import { defineHelp } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import type { ServerContext } from '../../dispatch/server-context.js'
import { flagged, keyAt } from '../../dispatch/keys.js'
import { encodingOf, type Value } from '../../keyspace/value.js'
import { type Reply, ReplyError } from '../../resp/reply.js'
import { maxmemoryPolicy } from '../../settings/general.js'

const SWITCHING_NOTE =
  'Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust.'
const SHARED_INTEGER = /^(0|[1-9]\d{0,3})$/
const SHARED_REFERENCES = 2 ** 31 - 1

function defineObject(
  name: string,
  describe: (context: ServerContext, value: Value, usage: number) => Reply,
) {
  return defineServerCommand({
    name: `object|${name}`,
    arity: 3,
    flags: ['readonly'],
    keys: flagged(keyAt(2), 'RO'),
    tips: ['nondeterministic_output'],
    run(context, args) {
      const { db } = context
      const key = args.key()
      // It counts as a hit or a miss, but Redis announces no miss for OBJECT.
      const value = db.peek(key)
      context.engine.stats.counters[value === undefined ? 'misses' : 'hits']++
      return value === undefined ? null : describe(context, value, db.table.usageAt(db.table.indexOf(key)))
    },
  })
}

export const encoding = defineObject('encoding', (_, value) => encodingOf(value))

// There are no reference counts here. This is Redis's answer: it shares small integers unless it tracks each key's use.
export const refcount = defineObject('refcount', ({ engine, settings }, value) => {
  const tracksUse = engine.memory.isLimited && /l[rf]u$/.test(settings.get(maxmemoryPolicy))
  return typeof value === 'string' && SHARED_INTEGER.test(value) && !tracksUse ? SHARED_REFERENCES : 1
})

export const idletime = defineObject('idletime', ({ engine: { keyspace } }, _, usage) => {
  if (!keyspace.usage.tracksFrequency) return Math.floor(keyspace.usage.idleMs(usage) / 1000)
  throw new ReplyError(`ERR An LFU maxmemory policy is selected, idle time not tracked. ${SWITCHING_NOTE}`)
})

export const freq = defineObject('freq', ({ engine: { keyspace } }, _, usage) => {
  if (keyspace.usage.tracksFrequency) return keyspace.usage.frequency(usage)
  throw new ReplyError(
    `ERR An LFU maxmemory policy is not selected, access frequency not tracked. ${SWITCHING_NOTE}`,
  )
})

export const help = defineHelp('object', [
  'ENCODING <key>',
  '    The form that Redis would store the value in.',
  'FREQ <key>',
  '    The logarithmic counter of uses, under an LFU policy.',
  'IDLETIME <key>',
  '    The seconds since the last use, under any other policy.',
  'REFCOUNT <key>',
  '    The number of references that Redis would hold to the value.',
])
