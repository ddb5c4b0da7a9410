import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand, defineHelp } from '../../dispatch/command.js'
import { keyAt } from '../../dispatch/keys.js'
import { subcommandSyntaxError } from '../../errors.js'
import type { Changed, Database } from '../../keyspace/database.js'
import type { Reply } from '../../resp/reply.js'
import { OK, ReplyError } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import type { ConsumerGroup } from '../../structures/stream/consumer-group.js'
import { inserts, removes, updates } from '../collections/key-roles.js'
import { noSuchGroup } from './group-writer.js'
import { parseId, parseIdOrEnd, readCounter } from './ids.js'

const keyRequired = () =>
  new ReplyError(
    'ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.',
  )

/** Reads `key group id [options]`. */
function readPosition(args: Arguments, mayMakeStream: boolean) {
  const [key, name, idText] = [args.key(), args.string(), args.string()]
  let makesStream = false
  let entriesRead = -1
  while (!args.done) {
    if (mayMakeStream && args.accept('MKSTREAM')) {
      makesStream = true
    } else if (args.remaining >= 2 && args.accept('ENTRIESREAD')) {
      entriesRead = readCounter(args)
      if (entriesRead < -1) throw new ReplyError('ERR value for ENTRIESREAD must be positive or -1')
    } else {
      throw subcommandSyntaxError(args.argv)
    }
  }
  return { key, name, idText, makesStream, entriesRead: entriesRead < 0 ? undefined : entriesRead }
}

function updateGroup(
  db: Database,
  key: string,
  name: string,
  change: (group: ConsumerGroup, changed: Changed, stream: StreamValue) => Reply,
): Reply {
  return (
    db.update(key, StreamValue, (stream, changed) => {
      const group = stream.groups.get(name)
      return group ? change(group, changed, stream) : noSuchGroup(key, name)
    }) ?? keyRequired()
  )
}

export const xgroupCreate = defineCommand({
  name: 'xgroup|create',
  arity: -5,
  flags: ['write', 'denyoom'],
  keys: inserts(keyAt(2)),
  run({ db }, args) {
    const { key, name, idText, makesStream, entriesRead } = readPosition(args, true)
    const isNew = db.find(key, StreamValue) === undefined
    if (isNew && !makesStream) throw keyRequired()
    if (args.argv.length > 8) throw subcommandSyntaxError(args.argv)
    return db.upsert(key, StreamValue, (stream, changed) => {
      const lastId = idText === '$' ? stream.lastId : parseId(idText)
      if (stream.groups.has(name)) throw new ReplyError('BUSYGROUP Consumer Group name already exists')
      stream.addGroup(name, lastId, entriesRead)
      changed('xgroup-create', 1, isNew)
      return OK
    })
  },
})

export const xgroupSetid = defineCommand({
  name: 'xgroup|setid',
  arity: -5,
  flags: ['write'],
  keys: updates(keyAt(2)),
  run({ db }, args) {
    const { key, name, idText, entriesRead } = readPosition(args, false)
    return updateGroup(db, key, name, (group, changed, stream) => {
      if (args.argv.length > 7) throw subcommandSyntaxError(args.argv)
      group.lastId = idText === '$' ? stream.lastId : parseIdOrEnd(idText)
      group.entriesRead = entriesRead
      changed('xgroup-setid', 1, false)
      return OK
    })
  },
})

export const xgroupDestroy = defineCommand({
  name: 'xgroup|destroy',
  arity: 4,
  flags: ['write'],
  keys: removes(keyAt(2)),
  run: ({ db }, args) =>
    db.update(args.key(), StreamValue, (stream, changed) => {
      if (!stream.deleteGroup(args.string())) return 0
      changed('xgroup-destroy', 1, false)
      return 1
    }) ?? keyRequired(),
})

export const xgroupCreateconsumer = defineCommand({
  name: 'xgroup|createconsumer',
  arity: 5,
  flags: ['write', 'denyoom'],
  keys: inserts(keyAt(2)),
  run: ({ db, now }, args) =>
    updateGroup(db, args.key(), args.string(), (group, changed) => {
      const name = args.string()
      if (group.consumers.has(name)) return 0
      group.addConsumer(name, now)
      changed('xgroup-createconsumer', 1, false)
      return 1
    }),
})

export const xgroupDelconsumer = defineCommand({
  name: 'xgroup|delconsumer',
  arity: 5,
  flags: ['write'],
  keys: removes(keyAt(2)),
  run: ({ db }, args) =>
    updateGroup(db, args.key(), args.string(), (group, changed) => {
      const consumer = group.consumers.get(args.string())
      if (consumer === undefined) return 0
      const pending = consumer.pending.size
      group.deleteConsumer(consumer)
      changed('xgroup-delconsumer', 1, false)
      return pending
    }),
})

export const xgroupHelp = defineHelp('xgroup', [
  'CREATE <key> <group> <id|$> [MKSTREAM] [ENTRIESREAD <count>]',
  '    Add a group that reads on from <id>. MKSTREAM makes the stream if it is missing.',
  'CREATECONSUMER <key> <group> <consumer>',
  '    Add a consumer to the group.',
  'DELCONSUMER <key> <group> <consumer>',
  '    Remove a consumer, and its pending entries with it.',
  'DESTROY <key> <group>',
  '    Remove the group.',
  'SETID <key> <group> <id|$> [ENTRIESREAD <count>]',
  '    Move the group, so that it reads on from <id>.',
])
