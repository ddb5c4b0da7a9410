import { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { Database } from '../../keyspace/database.js'
import { NULL_ARRAY } from '../../resp/reply.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import { updates } from '../collections/key-roles.js'
import { zadd } from '../sorted-set/add.js'
import { geohashOf, type Point, pointOf, scoreOf } from './geohash.js'
import { distanceReply, pointReply, readPoint, readUnit } from './notation.js'
import { distanceBetween } from './sphere.js'

function pointsOf(db: Database, key: string, members: readonly string[]): (Point | undefined)[] {
  const zset = db.read(key, SortedSetValue)
  return members.map((member) => {
    const score = zset?.scoreOf(member)
    return score === undefined ? undefined : pointOf(score)
  })
}

export const geoadd = defineCommand({
  name: 'geoadd',
  arity: -5,
  flags: ['write', 'denyoom'],
  keys: updates(firstKey),
  run(context, args) {
    const key = args.key()
    const options = new Set<string>()
    while (/^(nx|xx|ch)$/i.test(args.peek() ?? '')) options.add(args.keyword())
    if (args.remaining % 3 !== 0 || (options.has('NX') && options.has('XX'))) throw syntaxError()
    const argv = ['ZADD', key, ...options]
    while (!args.done) argv.push(String(scoreOf(readPoint(args))), args.string())
    return zadd.run(context, new Arguments(argv))
  },
})

export const geopos = defineCommand({
  name: 'geopos',
  arity: -2,
  flags: ['readonly'],
  keys: firstKey,
  run: ({ db }, args) =>
    pointsOf(db, args.key(), args.rest()).map((point) => (point ? pointReply(point) : NULL_ARRAY)),
})

export const geohash = defineCommand({
  name: 'geohash',
  arity: -2,
  flags: ['readonly'],
  keys: firstKey,
  run: ({ db }, args) =>
    pointsOf(db, args.key(), args.rest()).map((point) => (point ? geohashOf(point) : null)),
})

export const geodist = defineCommand({
  name: 'geodist',
  arity: -4,
  flags: ['readonly'],
  keys: firstKey,
  run({ db }, args) {
    const key = args.key()
    const members = args.take(2)
    const metres = args.remaining === 1 ? readUnit(args) : 1
    args.end()
    const [from, to] = pointsOf(db, key, members)
    return from && to ? distanceReply(distanceBetween(from, to) / metres) : null
  },
})
