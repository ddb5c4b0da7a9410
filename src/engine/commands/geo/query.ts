import type { Arguments } from '../../dispatch/arguments.js'
import { syntaxError } from '../../errors.js'
import { ReplyError } from '../../resp/reply.js'
import type { SortedSetValue } from '../../structures/sorted-set.js'
import type { Shape } from './area.js'
import { type Point, pointOf } from './geohash.js'
import { readBox, readCircle, readPoint } from './notation.js'

/** What the six search commands have in common. Where there is no key to search, centre and shape may be absent. */
export interface Query {
  centre?: Point | undefined
  shape?: Shape
  order?: 'ASC' | 'DESC'
  count?: number
  /** Whether the first `count` matches will do, and not only the nearest. */
  takesAny?: true
  readonly details: Set<string>
  destination?: string | undefined
  storesDistances?: boolean
}

/** Reads the operands of an option that only some of the commands have. Gives `false` if it has no such option. */
type OwnOptions = (option: string) => boolean

function centreAt(zset: SortedSetValue | undefined, member: string): Point | undefined {
  if (zset === undefined) return undefined
  const score = zset.scoreOf(member)
  if (score === undefined) throw new ReplyError('ERR could not decode requested zset member')
  return pointOf(score)
}

function readOptions(args: Arguments, query: Query, storeName: string, readOwn: OwnOptions): void {
  while (!args.done) {
    const option = args.keyword()
    if (/^WITH(DIST|HASH|COORD)$/.test(option)) query.details.add(option)
    else if (option === 'ASC' || option === 'DESC') query.order = option
    else if (option === 'ANY') query.takesAny = true
    else if (option === 'COUNT') {
      query.count = args.integer()
      if (query.count <= 0) throw new ReplyError('ERR COUNT must be > 0')
    } else if (!readOwn(option)) throw syntaxError()
  }
  if (query.destination !== undefined && query.details.size > 0)
    throw new ReplyError(`ERR ${storeName} is not compatible with WITHDIST, WITHHASH and WITHCOORD options`)
}

function checked(query: Query): Query {
  if (query.takesAny && query.count === undefined)
    throw new ReplyError('ERR the ANY argument requires COUNT argument')
  return query
}

/** What follows the key in GEORADIUS and its kin. */
export function readRadiusQuery(
  args: Arguments,
  zset: SortedSetValue | undefined,
  { byMember, mayStore }: { byMember: boolean; mayStore: boolean },
): Query {
  const query: Query = {
    details: new Set(),
    centre: byMember ? centreAt(zset, args.string()) : readPoint(args),
  }
  if (query.centre === undefined) args.take(2)
  else query.shape = readCircle(args)
  readOptions(args, query, 'STORE option in GEORADIUS', (option) => {
    if (!mayStore || (option !== 'STORE' && option !== 'STOREDIST')) return false
    query.destination = args.key()
    query.storesDistances = option === 'STOREDIST'
    return true
  })
  return checked(query)
}

/** What follows the keys in GEOSEARCH and GEOSEARCHSTORE. */
export function readSearchQuery(
  args: Arguments,
  zset: SortedSetValue | undefined,
  destination?: string,
): Query {
  const query: Query = { details: new Set(), destination }
  const given = new Set<string>()
  readOptions(args, query, 'GEOSEARCHSTORE', (option) => {
    const is = (name: string, operands: number, rival: string) =>
      option === name && args.remaining >= operands && !given.has(rival)
    if (is('FROMMEMBER', 1, 'FROMLONLAT')) query.centre = centreAt(zset, args.string())
    else if (is('FROMLONLAT', 2, 'FROMMEMBER')) query.centre = readPoint(args)
    else if (is('BYRADIUS', 2, 'BYBOX')) query.shape = readCircle(args)
    else if (is('BYBOX', 3, 'BYRADIUS')) query.shape = readBox(args)
    else if (option === 'STOREDIST' && destination !== undefined) query.storesDistances = true
    else return false
    given.add(option)
    return true
  })
  const needsOne = (choice: string) =>
    new ReplyError(`ERR exactly one of ${choice} can be specified for ${args.argv[0]}`)
  if (!given.has('FROMMEMBER') && !given.has('FROMLONLAT')) throw needsOne('FROMMEMBER or FROMLONLAT')
  if (query.shape === undefined) throw needsOne('BYRADIUS and BYBOX')
  return checked(query)
}
