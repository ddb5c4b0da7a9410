import { randomBelow } from '../../../base/random.js'
import { defineCommand } from '../../dispatch/command.js'
import { allKeys, firstKey, flagged } from '../../dispatch/keys.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import type { ServerContext } from '../../dispatch/server-context.js'
import { compileFilter } from '../../glob.js'
import { typeOf } from '../../keyspace/value.js'
import { status } from '../../resp/reply.js'
import { readScanOptions, scanReply } from '../scan-options.js'
import { weighedPattern } from '../pattern.js'

const SUMMED_OVER_SHARDS = ['request_policy:multi_shard', 'response_policy:agg_sum']
/** On a replica expired keys stay, and may be all there is. */
const MOST_RANDOM_TRIES = 100

/** Keys that a search happens to find expired have nothing to do with each other, so their DELs need no MULTI. */
function isStillThere({ canBlock, db, engine }: ServerContext, key: string): boolean {
  const exists = db.has(key)
  if (canBlock) engine.effects.flush()
  return exists
}

export const del = defineCommand({
  name: 'del',
  arity: -2,
  flags: ['write'],
  keys: flagged(allKeys, 'RM', 'delete'),
  tips: SUMMED_OVER_SHARDS,
  run: ({ db }, args) => args.rest().filter((key) => db.delete(key)).length,
})

// The garbage collector frees every value in the background.
export const unlink = defineCommand({ ...del, name: 'unlink', flags: ['write', 'fast'] })

export const exists = defineCommand({
  name: 'exists',
  arity: -2,
  flags: ['readonly', 'fast'],
  keys: flagged(allKeys, 'RO'),
  tips: SUMMED_OVER_SHARDS,
  run: ({ db }, args) => args.rest().filter((key) => db.inspect(key) !== undefined).length,
})

export const touch = defineCommand({
  ...exists,
  name: 'touch',
  run: ({ db }, args) => args.rest().filter((key) => db.lookup(key) !== undefined).length,
})

export const type = defineCommand({
  name: 'type',
  arity: 2,
  flags: ['readonly', 'fast'],
  keys: flagged(firstKey, 'RO'),
  run({ db }, args) {
    const value = db.inspect(args.key())
    return status(value === undefined ? 'none' : typeOf(value))
  },
})

export const keys = defineCommand({
  name: 'keys',
  arity: 2,
  flags: ['readonly'],
  categories: ['dangerous'],
  tips: ['request_policy:all_shards', 'nondeterministic_output_order'],
  run({ db, memory }, args) {
    const matches = compileFilter(weighedPattern(memory, args.string()))
    const found = []
    for (const key of db.keys()) if (matches(key)) memory.requireRoomToList(found.push(key))
    return found
  },
})

export const scan = defineServerCommand({
  name: 'scan',
  arity: -2,
  flags: ['readonly'],
  tips: ['nondeterministic_output', 'request_policy:special'],
  run(context, args) {
    const cursor = args.cursor()
    const { count, matches, type } = readScanOptions(context.memory, args, true)
    context.memory.requireRoomToList(2 * Math.min(count, context.db.size))
    const found: string[] = []
    const next = context.db.table.scan(cursor, count, (key, value) => {
      if ((type === undefined || typeOf(value) === type) && matches(key)) found.push(key)
    })
    const live = found.filter((key) => isStillThere(context, key))
    return scanReply(next, live)
  },
})

export const randomkey = defineServerCommand({
  name: 'randomkey',
  arity: 1,
  flags: ['readonly'],
  tips: ['request_policy:all_shards', 'nondeterministic_output'],
  run(context) {
    const { db, engine, random } = context
    for (let tries = 1; db.size > 0; tries++) {
      const key = db.table.keyAt(randomBelow(random, db.size))
      if (isStillThere(context, key) || (!engine.keyspace.mayDiscard && tries === MOST_RANDOM_TRIES))
        return key
    }
    return null
  },
})
