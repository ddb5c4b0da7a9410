import { type CommandDefinition, defineCommand } from '../../dispatch/command.js'
import { firstKey, flagged, keyAt } from '../../dispatch/keys.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { noSuchKey, syntaxError } from '../../errors.js'
import type { Database } from '../../keyspace/database.js'
import { OK, ReplyError } from '../../resp/reply.js'
import { databaseAt, readIndex, refuseInCluster } from '../database-index.js'
import { bytesOf } from '../../keyspace/value.js'
import { place } from './place.js'

const sameObject = () => new ReplyError('ERR source and destination objects are the same')

/** Moves an existing key with its expiry, and with its uses, lest a busy key be evicted as a new one. */
function transfer(from: Database, source: string, to: Database, destination: string, verb: string): void {
  place(to, destination, from.findValue(source)!, from.expiresAt(source))
  to.table.setUsageAt(to.table.indexOf(destination), from.table.usageAt(from.table.indexOf(source)))
  from.delete(source, `${verb}_from`, 0)
  to.notify(destination, `${verb}_to`)
}

function renaming(overwrites: boolean): CommandDefinition['run'] {
  return ({ db }, args) => {
    const source = args.key()
    const destination = args.key()
    if (!db.has(source)) throw noSuchKey()
    if (!overwrites && db.has(destination)) return 0
    if (source !== destination) transfer(db, source, db, destination, 'rename')
    return overwrites ? OK : 1
  }
}

export const rename = defineCommand({
  name: 'rename',
  arity: 3,
  flags: ['write'],
  keys: [flagged(firstKey, 'RW', 'access', 'delete'), flagged(keyAt(2), 'OW', 'update')],
  run: renaming(true),
})

export const renamenx = defineCommand({
  name: 'renamenx',
  arity: 3,
  flags: ['write', 'fast'],
  keys: [flagged(firstKey, 'RW', 'access', 'delete'), flagged(keyAt(2), 'OW', 'insert')],
  run: renaming(false),
})

export const move = defineServerCommand({
  name: 'move',
  arity: 3,
  flags: ['write', 'fast'],
  keys: firstKey,
  run({ db, engine }, args) {
    refuseInCluster(engine, 'MOVE')
    const key = args.key()
    const target = databaseAt(engine, readIndex(args))
    if (target === db) throw sameObject()
    if (!db.has(key) || target.has(key)) return 0
    transfer(db, key, target, key, 'move')
    return 1
  },
})

export const copy = defineServerCommand({
  name: 'copy',
  arity: -3,
  flags: ['write', 'denyoom'],
  keys: [flagged(firstKey, 'RO', 'access'), flagged(keyAt(2), 'OW', 'update')],
  run({ db, engine }, args) {
    const source = args.key()
    const destination = args.key()
    let target = db
    let replaces = false
    while (!args.done) {
      if (args.accept('REPLACE')) replaces = true
      else if (args.accept('DB')) target = databaseAt(engine, readIndex(args))
      else throw syntaxError()
    }
    if (target.index !== 0) refuseInCluster(engine, 'Copying to another database')
    if (target === db && source === destination) throw sameObject()
    const value = db.lookup(source)
    if (value === undefined || (!replaces && target.has(destination))) return 0
    engine.memory.requireRoomToStore(bytesOf(value))
    if (typeof value !== 'string') engine.memory.requireRoom(value.bytes)
    place(target, destination, typeof value === 'string' ? value : value.clone(), db.expiresAt(source))
    target.notify(destination, 'copy_to')
    return 1
  },
})
