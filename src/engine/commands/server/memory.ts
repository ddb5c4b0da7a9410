import { getHeapStatistics } from 'node:v8'
import { defineHelp } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { flagged, keyAt } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { entryBytes } from '../../keyspace/key-table.js'
import { EMPTY_ENGINE_BYTES } from '../../keyspace/memory.js'
import { double, map, OK, verbatim } from '../../resp/reply.js'
import { maxmemory } from '../../settings/general.js'

export const usage = defineServerCommand({
  name: 'memory|usage',
  arity: -3,
  flags: ['readonly'],
  keys: flagged(keyAt(2), 'RO'),
  run({ db }, args) {
    const key = args.key()
    // Every value knows its size, so nothing is sampled.
    while (!args.done) if (!args.accept('SAMPLES') || args.integer() < 0) throw syntaxError()
    const value = db.peek(key)
    return value === undefined ? null : entryBytes(key, value)
  },
})

const NEARLY_FULL = 0.9

const report = {
  arity: 2,
  flags: [],
  tips: ['nondeterministic_output', 'request_policy:all_shards', 'response_policy:special'],
}

export const stats = defineServerCommand({
  ...report,
  name: 'memory|stats',
  run({ engine: { keyspace, memory } }) {
    const keys = keyspace.databases.reduce((sum, db) => sum + db.size, 0)
    const figures = {
      'peak.allocated': memory.peak,
      'total.allocated': memory.used,
      'startup.allocated': EMPTY_ENGINE_BYTES,
      'overhead.total': EMPTY_ENGINE_BYTES,
      'keys.count': keys,
      'keys.bytes-per-key': Math.floor(keyspace.bytes / (keys || 1)),
      'dataset.bytes': keyspace.bytes,
      'peak.percentage': double((100 * memory.used) / memory.peak),
    }
    return map(Object.entries(figures).flat())
  },
})

export const doctor = defineServerCommand({
  ...report,
  name: 'memory|doctor',
  run({ engine: { memory }, settings }) {
    const { used, limit } = memory
    const isHeapLimit = limit !== settings.get(maxmemory)
    const finding = `The data takes about ${used} of the ${limit} bytes that ${isHeapLimit ? "V8's heap" : 'maxmemory'} allows.`
    const advice = `Raise ${isHeapLimit ? "Node's --max-old-space-size" : 'maxmemory'} to hold more.`
    return verbatim(used < limit * NEARLY_FULL ? `${finding}\n` : `${finding} ${advice}\n`)
  },
})

export const mallocStats = defineServerCommand({
  ...report,
  name: 'memory|malloc-stats',
  run: () =>
    verbatim(
      Object.entries(getHeapStatistics())
        .map(([name, value]) => `${name}: ${value}\n`)
        .join(''),
    ),
})

// The garbage collector gives pages back by itself. Redis, too, only says OK unless it runs on jemalloc.
export const purge = defineServerCommand({
  ...report,
  name: 'memory|purge',
  tips: ['request_policy:all_shards', 'response_policy:all_succeeded'],
  run: () => OK,
})

export const help = defineHelp('memory', [
  'DOCTOR',
  '    How near the data is to its limit, and what sets that.',
  'MALLOC-STATS',
  "    The figures of V8's heap.",
  'PURGE',
  '    Accepted, and does nothing.',
  'STATS',
  '    Estimates of the memory that all data takes.',
  'USAGE <key> [SAMPLES <count>]',
  '    An estimate of the bytes that a key and its value take.',
])
