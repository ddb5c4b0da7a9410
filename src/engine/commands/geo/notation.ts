// How positions, lengths and units are written in requests and replies.
import type { Arguments } from '../../dispatch/arguments.js'
import { withoutTrailingZeros } from '../../numbers/doubles.js'
import { type Reply, ReplyError } from '../../resp/reply.js'
import type { Shape } from './area.js'
import { MAX_LATITUDE, MAX_LONGITUDE, type Point } from './geohash.js'

const METRES_PER_UNIT = new Map(Object.entries({ M: 1, KM: 1000, FT: 0.3048, MI: 1609.34 }))

/** C's `%f`. */
function formatFixed(value: number): string {
  if (value < 0 || Object.is(value, -0)) return `-${formatFixed(-value)}`
  if (value === Infinity) return 'inf'
  return Number.isInteger(value) ? `${BigInt(value)}.000000` : value.toFixed(6)
}

export function readPoint(args: Arguments): Point {
  const [longitude, latitude] = [args.double(), args.double()]
  if (Math.abs(longitude) <= MAX_LONGITUDE && Math.abs(latitude) <= MAX_LATITUDE)
    return { longitude, latitude }
  throw new ReplyError(
    `ERR invalid longitude,latitude pair ${formatFixed(longitude)},${formatFixed(latitude)}`,
  )
}

/** Gives its length in metres. */
export function readUnit(args: Arguments): number {
  const metres = METRES_PER_UNIT.get(args.keyword())
  if (metres === undefined) throw new ReplyError('ERR unsupported unit provided. please use M, KM, FT, MI')
  return metres
}

export function readCircle(args: Arguments): Shape {
  const radius = args.double('ERR need numeric radius')
  if (radius < 0) throw new ReplyError('ERR radius cannot be negative')
  return { isBox: false, halfWidth: radius, halfHeight: radius, metres: readUnit(args) }
}

export function readBox(args: Arguments): Shape {
  const [width, height] = [args.double('ERR need numeric width'), args.double('ERR need numeric height')]
  if (width < 0 || height < 0) throw new ReplyError('ERR height or width cannot be negative')
  return { isBox: true, halfWidth: width / 2, halfHeight: height / 2, metres: readUnit(args) }
}

export const distanceReply = (distance: number): Reply => distance.toFixed(4)

/** With 17 decimals, where a score has 17 digits in all. */
export function pointReply({ longitude, latitude }: Point): Reply {
  return [longitude, latitude].map((value) => ({
    kind: 'double',
    value,
    digits: withoutTrailingZeros(value.toFixed(17)),
  }))
}
