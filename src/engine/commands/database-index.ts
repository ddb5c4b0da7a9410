import type { Arguments } from '../dispatch/arguments.js'
import type { Engine } from '../engine.js'
import type { Database } from '../keyspace/database.js'
import { ReplyError } from '../resp/reply.js'

export function readIndex(args: Arguments, message?: string): number {
  return args.integerIn(-(2 ** 31), 2 ** 31 - 1, message)
}

export function databaseAt({ keyspace }: Engine, index: number): Database {
  const db = keyspace.databases[index]
  if (db === undefined) throw new ReplyError('ERR DB index is out of range')
  return db
}

/** A cluster has only database 0. */
export function refuseInCluster({ mode }: Engine, what: string): void {
  if (mode === 'cluster') throw new ReplyError(`ERR ${what} is not allowed in cluster mode`)
}
