import type { Point } from './geohash.js'

/** In metres, as Redis has it. */
export const EARTH_RADIUS = 6372797.560856

const RADIANS_PER_DEGREE = Math.PI / 180

export const toRadians = (degrees: number) => degrees * RADIANS_PER_DEGREE
export const toDegrees = (radians: number) => radians / RADIANS_PER_DEGREE

/** Metres along a great circle, by the haversine formula. */
export function distanceBetween(from: Point, to: Point): number {
  const [fromLatitude, toLatitude] = [toRadians(from.latitude), toRadians(to.latitude)]
  const across = Math.sin((toRadians(to.longitude) - toRadians(from.longitude)) / 2)
  if (across === 0) return EARTH_RADIUS * Math.abs(toLatitude - fromLatitude)
  const up = Math.sin((toLatitude - fromLatitude) / 2)
  const haversine = up * up + Math.cos(fromLatitude) * Math.cos(toLatitude) * across * across
  // Between opposite points, rounding can take it past 1.
  return 2 * EARTH_RADIUS * Math.asin(Math.sqrt(Math.min(haversine, 1)))
}
