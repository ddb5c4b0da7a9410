import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, keyRange } from '../../dispatch/keys.js'
import { wrongArity } from '../../errors.js'
import type { Changed, Database } from '../../keyspace/database.js'
import { NULL_ARRAY } from '../../resp/reply.js'
import type { End } from '../../structures/list.js'
import { ListValue } from '../../structures/list.js'
import { inserts, pops } from '../collections/key-roles.js'
import { defineMultiPops, popFirstOrBlock } from '../collections/popping.js'
import { POP_EVENT, PUSH_EVENT } from './events.js'

function pushAll(end: End, args: Arguments) {
  return (list: ListValue, changed: Changed) => {
    const count = args.remaining
    while (!args.done) list.push(end, args.string())
    changed(PUSH_EVENT[end], count)
    return list.size
  }
}

function popOne(db: Database, key: string, end: End): string | undefined {
  return db.update(key, ListValue, (list, changed) => {
    const item = list.pop(end)
    changed(POP_EVENT[end])
    return item
  })
}

function popMany({ db }: Context, key: string, end: End, count: number): string[] | undefined {
  return db.update(key, ListValue, (list, changed) => {
    const items = Array.from({ length: Math.min(count, list.size) }, () => list.pop(end))
    if (count > 0) changed(POP_EVENT[end], items.length)
    return items
  })
}

const definePush = (name: string, end: End) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['write', 'denyoom', 'fast'],
    keys: inserts(firstKey),
    run: ({ db }, args) => db.upsert(args.key(), ListValue, pushAll(end, args)),
  })

const definePushIfPresent = (name: string, end: End) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['write', 'denyoom', 'fast'],
    keys: inserts(firstKey),
    run: ({ db }, args) => db.update(args.key(), ListValue, pushAll(end, args)) ?? 0,
  })

const definePop = (name: string, end: End) =>
  defineCommand({
    name,
    arity: -2,
    flags: ['write', 'fast'],
    keys: pops(firstKey),
    run(context, args) {
      const key = args.key()
      if (args.done) return popOne(context.db, key, end) ?? null
      if (args.remaining > 1) throw wrongArity(name)
      return popMany(context, key, end, args.count()) ?? NULL_ARRAY
    },
  })

const defineBlockingPop = (name: string, end: End) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['write', 'noscript', 'blocking'],
    keys: pops(keyRange(1, -2)),
    run(context, args) {
      const keys = args.take(args.remaining - 1)
      return popFirstOrBlock(context, { keys, type: ListValue, timeoutMs: args.timeoutSeconds() }, (key) => {
        const item = popOne(context.db, key, end)
        if (item === undefined) return undefined
        context.propagateAs(POP_EVENT[end].toUpperCase(), key)
        return [key, item]
      })
    },
  })

export const lpush = definePush('lpush', 'LEFT')
export const rpush = definePush('rpush', 'RIGHT')
export const lpushx = definePushIfPresent('lpushx', 'LEFT')
export const rpushx = definePushIfPresent('rpushx', 'RIGHT')
export const lpop = definePop('lpop', 'LEFT')
export const rpop = definePop('rpop', 'RIGHT')
export const blpop = defineBlockingPop('blpop', 'LEFT')
export const brpop = defineBlockingPop('brpop', 'RIGHT')
export const [lmpop, blmpop] = defineMultiPops('lmpop', ListValue, POP_EVENT, popMany)
