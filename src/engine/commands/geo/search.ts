import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, keyAt, keysAfter } from '../../dispatch/keys.js'
import type { Reply } from '../../resp/reply.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import { overwrites, reads } from '../collections/key-roles.js'
import { type Match, membersWithin } from './area.js'
import { pointOf } from './geohash.js'
import { distanceReply, pointReply } from './notation.js'
import { type Query, readRadiusQuery, readSearchQuery } from './query.js'

const MATCHES_BETWEEN_ROOM_CHECKS = 4096

function findMatches({ memory }: Context, zset: SortedSetValue | undefined, query: Query): Match[] {
  const { centre, shape, count, takesAny } = query
  if (!zset || !centre || !shape) return []
  const matches: Match[] = []
  for (const match of membersWithin(zset, centre, shape)) {
    if (matches.push(match) === count && takesAny) break
    // Each detail of a reply takes about as much again.
    if (matches.length % MATCHES_BETWEEN_ROOM_CHECKS === 0)
      memory.requireRoomForItems(matches.length * (1 + query.details.size))
  }
  const order = query.order ?? (count !== undefined && !takesAny ? 'ASC' : undefined)
  if (order) matches.sort((a, b) => (order === 'ASC' ? a.distance - b.distance : b.distance - a.distance))
  return matches.slice(0, count)
}

function search(
  context: Context,
  zset: SortedSetValue | undefined,
  query: Query,
  storeEvent?: string,
): Reply {
  const { db, settings } = context
  const { destination, details, storesDistances } = query
  const metres = query.shape?.metres ?? 1
  const matches = findMatches(context, zset, query)
  if (destination !== undefined) {
    const entries = matches.map(({ member, score, distance }): [string, number] => [
      member,
      storesDistances ? distance / metres : score,
    ])
    const result = SortedSetValue.of(entries, settings)
    context.memory.requireRoomToStore(result.bytes)
    db.set(destination, result, storeEvent)
    return matches.length
  }
  return matches.map(({ member, score, distance }) => {
    if (details.size === 0) return member
    const reply: Reply[] = [member]
    if (details.has('WITHDIST')) reply.push(distanceReply(distance / metres))
    if (details.has('WITHHASH')) reply.push(Math.trunc(score))
    if (details.has('WITHCOORD')) reply.push(pointReply(pointOf(score)))
    return reply
  })
}

/** The source and every destination. The key specifications find only the first of each kind, and the last is used. */
function radiusKeys(argv: readonly string[], firstOption: number): number[] {
  const positions = [1]
  for (let at = firstOption; at + 1 < argv.length; at++)
    if (/^store(dist)?$/i.test(argv[at]!)) positions.push(++at)
  return positions
}

function defineRadius(name: string, form: { byMember: boolean; mayStore: boolean }) {
  const firstOption = form.byMember ? 5 : 6
  const destinations = ['STORE', 'STOREDIST'].map((keyword) => overwrites(keysAfter(keyword, firstOption)))
  return defineCommand({
    name,
    arity: -firstOption,
    ...(form.mayStore
      ? {
          flags: ['write', 'denyoom'],
          keys: [reads(firstKey), ...destinations],
          findKeys: (argv) => radiusKeys(argv, firstOption),
        }
      : { flags: ['readonly'], keys: firstKey }),
    run(context, args) {
      const zset = context.db.read(args.key(), SortedSetValue)
      return search(context, zset, readRadiusQuery(args, zset, form), 'georadiusstore')
    },
  })
}

export const georadius = defineRadius('georadius', { byMember: false, mayStore: true })
export const georadiusRo = defineRadius('georadius_ro', { byMember: false, mayStore: false })
export const georadiusbymember = defineRadius('georadiusbymember', { byMember: true, mayStore: true })
export const georadiusbymemberRo = defineRadius('georadiusbymember_ro', { byMember: true, mayStore: false })

export const geosearch = defineCommand({
  name: 'geosearch',
  arity: -7,
  flags: ['readonly'],
  keys: firstKey,
  run(context, args) {
    const zset = context.db.read(args.key(), SortedSetValue)
    return search(context, zset, readSearchQuery(args, zset))
  },
})

export const geosearchstore = defineCommand({
  name: 'geosearchstore',
  arity: -8,
  flags: ['write', 'denyoom'],
  keys: [overwrites(firstKey), reads(keyAt(2))],
  run(context, args) {
    const destination = args.key()
    const zset = context.db.read(args.key(), SortedSetValue)
    return search(context, zset, readSearchQuery(args, zset, destination), 'geosearchstore')
  },
})
