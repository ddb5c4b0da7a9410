import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, keyAt } from '../../dispatch/keys.js'
import type { Database } from '../../keyspace/database.js'
import type { Reply } from '../../resp/reply.js'
import type { End } from '../../structures/list.js'
import { ListValue } from '../../structures/list.js'
import { inserts, pops } from '../collections/key-roles.js'
import { popFirstOrBlock, readOneOf } from '../collections/popping.js'
import { POP_EVENT, PUSH_EVENT } from './events.js'

interface Move {
  source: string
  destination: string
  from: End
  to: End
}

const keys = [pops(firstKey), inserts(keyAt(2))]

const readRotation = (args: Arguments): Move => ({
  source: args.key(),
  destination: args.key(),
  from: 'RIGHT',
  to: 'LEFT',
})

const readMove = (args: Arguments): Move => ({
  source: args.key(),
  destination: args.key(),
  from: readOneOf(args, 'LEFT', 'RIGHT'),
  to: readOneOf(args, 'LEFT', 'RIGHT'),
})

// The push comes first: a destination of the wrong type then costs no item, and a list that is both ends
// is never empty in between, so it keeps its expiry.
function move(db: Database, { source, destination, from, to }: Move): string | undefined {
  const origin = db.find(source, ListValue)
  if (origin === undefined) return undefined
  const item = origin.at(from === 'LEFT' ? 0 : origin.size - 1)
  db.upsert(destination, ListValue, (list, changed) => {
    list.push(to, item)
    changed(PUSH_EVENT[to])
  })
  return db.update(source, ListValue, (list, changed) => {
    list.pop(from)
    changed(POP_EVENT[from], 0)
    return item
  })
}

function moveOrBlock(context: Context, request: Move, timeoutMs: number, effect: string[]): Reply {
  const attempt = () => {
    const item = move(context.db, request)
    if (item !== undefined) context.propagate(effect)
    return item
  }
  // A timeout gives a null array, but where waiting is not allowed the reply is LMOVE's.
  if (!context.canBlock) return attempt() ?? null
  return popFirstOrBlock(context, { keys: [request.source], type: ListValue, timeoutMs }, attempt)
}

export const lmove = defineCommand({
  name: 'lmove',
  arity: 5,
  flags: ['write', 'denyoom'],
  keys,
  run: ({ db }, args) => move(db, readMove(args)) ?? null,
})

export const rpoplpush = defineCommand({
  name: 'rpoplpush',
  arity: 3,
  flags: ['write', 'denyoom'],
  keys,
  run: ({ db }, args) => move(db, readRotation(args)) ?? null,
})

export const blmove = defineCommand({
  name: 'blmove',
  arity: 6,
  flags: ['write', 'denyoom', 'noscript', 'blocking'],
  keys,
  run(context, args) {
    const request = readMove(args)
    const { source, destination, from, to } = request
    return moveOrBlock(context, request, args.timeoutSeconds(), ['LMOVE', source, destination, from, to])
  },
})

export const brpoplpush = defineCommand({
  name: 'brpoplpush',
  arity: 4,
  flags: ['write', 'denyoom', 'noscript', 'blocking'],
  keys,
  run(context, args) {
    const request = readRotation(args)
    return moveOrBlock(context, request, args.timeoutSeconds(), [
      'RPOPLPUSH',
      request.source,
      request.destination,
    ])
  },
})
