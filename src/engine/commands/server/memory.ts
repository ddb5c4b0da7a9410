import { defineCommand, defineHelp } from '../../dispatch/command.js'
import { flagged, keyAt } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { entryBytes } from '../../keyspace/key-table.js'
import { EMPTY_ENGINE_BYTES } from '../../keyspace/memory.js'
import { double, map } from '../../resp/reply.js'

export const usage = defineCommand({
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

export const stats = defineCommand({
  name: 'memory|stats',
  arity: 2,
  flags: [],
  tips: ['nondeterministic_output', 'request_policy:all_shards', 'response_policy:special'],
  run({ engine: { keyspace, memory } }) {
    const keys = keyspace.databases.reduce((sum, db) => sum + db.size, 0)
    const figures = {
      'peak.allocated': memory.peak,
      'total.allocated': memory.used,
      'startup.allocated': EMPTY_ENGINE_BYTES,
      'keys.count': keys,
      'keys.bytes-per-key': Math.floor(keyspace.bytes / (keys || 1)),
      'dataset.bytes': keyspace.bytes,
      'peak.percentage': double((100 * memory.used) / memory.peak),
    }
    return map(Object.entries(figures).flat())
  },
})

export const help = defineHelp('memory', [
  'STATS',
  '    Estimates of the memory that all data takes.',
  'USAGE <key> [SAMPLES <count>]',
  '    An estimate of the bytes that a key and its value take.',
])
