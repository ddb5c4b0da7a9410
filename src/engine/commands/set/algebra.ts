import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import type { KeySpec } from '../../dispatch/keys.js'
import { allKeys, countedKeys, firstKey, keyRange } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { Database } from '../../keyspace/database.js'
import { ReplyError, set as setReply } from '../../resp/reply.js'
import { SetValue } from '../../structures/set.js'
import { overwrites, reads, updates } from '../collections/key-roles.js'
import { readPositive } from '../collections/popping.js'

type Operation = (sets: SetValue[], context: Context) => SetValue

const readSets = (db: Database, keys: string[]) => keys.map((key) => db.read(key, SetValue) ?? new SetValue())

function commonMembers(sets: SetValue[], limit = Infinity): string[] {
  const [smallest, ...others] = sets.toSorted((a, b) => a.size - b.size)
  const common: string[] = []
  for (const member of smallest!.members()) {
    if (others.every((set) => set.has(member)) && common.push(member) === limit) break
  }
  return common
}

function collect(
  members: Iterable<string>,
  { memory, settings }: Context,
  result = new SetValue(),
): SetValue {
  for (const member of members) {
    result.add(member, settings)
    memory.requireRoom(result.bytes)
  }
  return result
}

const intersection: Operation = (sets, context) => collect(commonMembers(sets), context)

const union: Operation = (sets, context) =>
  sets.reduce((result, set) => collect(set.members(), context, result), new SetValue())

// Either each member of the first set is looked up in the others, or theirs are taken out of a copy of it.
// The choice is weighed as in Redis, since it shows in the result's encoding.
const difference: Operation = ([first = new SetValue(), ...rest], context) => {
  if (rest.includes(first)) return new SetValue()
  const others = rest.filter((set) => !set.isEmpty)
  const lookUps = Math.floor((first.size * (others.length + 1)) / 2)
  const removals = others.reduce((sum, set) => sum + set.size, first.size)
  if (lookUps <= removals) {
    return collect(
      first.toArray().filter((member) => !others.some((set) => set.has(member))),
      context,
    )
  }
  const result = collect(first.members(), context)
  for (const set of others) for (const member of set.members()) result.delete(member)
  return result
}

const defineQuery = (name: string, members: (sets: SetValue[], context: Context) => string[]) =>
  defineCommand({
    name,
    arity: -2,
    flags: ['readonly'],
    keys: allKeys,
    tips: ['nondeterministic_output_order'],
    run: (context, args) => setReply(members(readSets(context.db, args.rest()), context)),
  })

const defineStore = (name: string, operation: Operation, destination: KeySpec) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['write', 'denyoom'],
    keys: [destination, reads(keyRange(2, -1))],
    run(context, args) {
      const { db } = context
      const key = args.key()
      const result = operation(readSets(db, args.rest()), context)
      context.memory.requireRoomToStore(result.bytes)
      db.set(key, result, name)
      return result.size
    },
  })

export const sinter = defineQuery('sinter', (sets) => commonMembers(sets))
export const sunion = defineQuery('sunion', (sets, context) => union(sets, context).toArray())
export const sdiff = defineQuery('sdiff', (sets, context) => difference(sets, context).toArray())
export const sinterstore = defineStore('sinterstore', intersection, updates(firstKey))
export const sunionstore = defineStore('sunionstore', union, overwrites(firstKey))
export const sdiffstore = defineStore('sdiffstore', difference, overwrites(firstKey))

export const sintercard = defineCommand({
  name: 'sintercard',
  arity: -3,
  flags: ['readonly'],
  keys: countedKeys(1),
  run({ db }, args) {
    const count = readPositive(args, 'ERR numkeys should be greater than 0')
    if (count > args.remaining)
      throw new ReplyError("ERR Number of keys can't be greater than number of args")
    const keys = args.take(count)
    let limit = 0
    while (!args.done) {
      if (!args.accept('LIMIT')) throw syntaxError()
      limit = args.count("ERR LIMIT can't be negative")
    }
    return commonMembers(readSets(db, keys), limit || Infinity).length
  },
})
