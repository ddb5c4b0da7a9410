import type { Arguments } from '../../dispatch/arguments.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { OK } from '../../resp/reply.js'
import { databaseAt, readIndex, refuseInCluster } from '../database-index.js'

/** Both modes are the same here: the garbage collector frees the old data in the background. */
function readFlushMode(args: Arguments): void {
  if (!args.accept('ASYNC')) args.accept('SYNC')
  args.end()
}

export const dbsize = defineServerCommand({
  name: 'dbsize',
  arity: 1,
  flags: ['readonly', 'fast'],
  categories: ['keyspace'],
  tips: ['request_policy:all_shards', 'response_policy:agg_sum'],
  run: ({ db }) => db.size,
})

export const flushdb = defineServerCommand({
  name: 'flushdb',
  arity: -1,
  flags: ['write'],
  categories: ['keyspace', 'dangerous'],
  tips: ['request_policy:all_shards', 'response_policy:all_succeeded'],
  run({ db, engine, propagate }, args) {
    readFlushMode(args)
    engine.keyspace.flush([db])
    // Also when it was empty: a writable replica may hold keys of its own.
    propagate(args.argv)
    return OK
  },
})

export const flushall = defineServerCommand({
  ...flushdb,
  name: 'flushall',
  run({ engine, propagate }, args) {
    readFlushMode(args)
    engine.keyspace.flushAll()
    propagate(args.argv)
    return OK
  },
})

export const swapdb = defineServerCommand({
  name: 'swapdb',
  arity: 3,
  flags: ['write', 'fast'],
  categories: ['keyspace', 'dangerous'],
  run({ engine }, args) {
    refuseInCluster(engine, 'SWAPDB')
    const first = readIndex(args, 'ERR invalid first DB index')
    const second = readIndex(args, 'ERR invalid second DB index')
    engine.keyspace.swap(databaseAt(engine, first), databaseAt(engine, second))
    return OK
  },
})
