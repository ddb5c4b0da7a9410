import type { SortedSetValue } from '../../structures/sorted-set.js'
import { type Cell, cellOf, edgesOf, FINEST_STEP, type Point, pointOf, scoresOf } from './geohash.js'
import { distanceBetween, EARTH_RADIUS, toDegrees, toRadians } from './sphere.js'

/** A circle or a box. Its measures are in its own unit, of `metres` each. */
export interface Shape {
  readonly isBox: boolean
  readonly halfWidth: number
  readonly halfHeight: number
  readonly metres: number
}

export interface Match {
  readonly member: string
  readonly score: number
  /** In metres. */
  readonly distance: number
}

/** Half the width of the Web Mercator map, in metres. */
const HALF_MAP = 20037726.37
const MEMBERS_PER_WALK = 256

/** A cell and its neighbours as steps east and north, in the order that gives Redis's unsorted results. */
// prettier-ignore
const NEIGHBOURHOOD = [[0, 0], [0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]] as const

function neighbourOf({ column, row, step }: Cell, east: number, north: number): Cell {
  const move = (index: number, by: number) => (by === 0 ? index : (index + by) & (2 ** step - 1))
  return { column: move(column, east), row: move(row, north), step }
}

/** The grid whose cells are about as large as the shape. They narrow towards the poles. */
function stepFor({ latitude }: Point, { isBox, halfWidth, halfHeight, metres }: Shape): number {
  let reach = metres * (isBox ? Math.sqrt(halfWidth * halfWidth + halfHeight * halfHeight) : halfWidth)
  if (reach === 0) return FINEST_STEP
  let step = -1
  for (; reach < HALF_MAP; reach *= 2) step++
  if (Math.abs(latitude) > 66) step--
  if (Math.abs(latitude) > 80) step--
  return Math.min(Math.max(step, 1), FINEST_STEP)
}

function boundsOf({ longitude, latitude }: Point, { halfWidth, halfHeight, metres }: Shape) {
  const up = toDegrees((metres * halfHeight) / EARTH_RADIUS)
  const nearestToPole = latitude < 0 ? latitude - up : latitude + up
  const across = toDegrees((metres * halfWidth) / EARTH_RADIUS / Math.cos(toRadians(nearestToPole)))
  return { west: longitude - across, east: longitude + across, south: latitude - up, north: latitude + up }
}

/** Up to nine cells around the centre that cover the shape. In the coarsest grid, some are the same. */
function cellsCovering(centre: Point, shape: Shape): Cell[] {
  const bounds = boundsOf(centre, shape)
  let middle = cellOf(centre, stepFor(centre, shape))
  const fallsShort =
    edgesOf(neighbourOf(middle, 0, 1)).north < bounds.north ||
    edgesOf(neighbourOf(middle, 0, -1)).south > bounds.south ||
    edgesOf(neighbourOf(middle, 1, 0)).east < bounds.east ||
    edgesOf(neighbourOf(middle, -1, 0)).west > bounds.west
  if (fallsShort && middle.step > 1) middle = cellOf(centre, middle.step - 1)

  const edges = edgesOf(middle)
  const isOutside = (east: number, north: number) =>
    (north < 0 && edges.south < bounds.south) ||
    (north > 0 && edges.north > bounds.north) ||
    (east < 0 && edges.west < bounds.west) ||
    (east > 0 && edges.east > bounds.east)
  return NEIGHBOURHOOD.filter(([east, north]) => middle.step === 1 || !isOutside(east, north)).map(
    ([east, north]) => neighbourOf(middle, east, north),
  )
}

/** The point's distance from the centre, if it lies in the shape. */
function distanceWithin(centre: Point, shape: Shape, point: Point): number | undefined {
  const halfWidth = shape.halfWidth * shape.metres
  if (!shape.isBox) {
    const distance = distanceBetween(centre, point)
    return distance > halfWidth ? undefined : distance
  }
  const abreast = { longitude: centre.longitude, latitude: point.latitude }
  if (distanceBetween(abreast, centre) > shape.halfHeight * shape.metres) return undefined
  return distanceBetween(point, abreast) > halfWidth ? undefined : distanceBetween(centre, point)
}

/** The members within the shape, cell by cell and in each by score. */
export function* membersWithin(zset: SortedSetValue, centre: Point, shape: Shape): Generator<Match> {
  const ranges = new Map(
    cellsCovering(centre, shape)
      .map((cell) => scoresOf(cell))
      .map(({ start, end }) => [start, end]),
  )
  for (const [start, end] of ranges) {
    const endRank = zset.countLeading((_, score) => score < end)
    for (
      let rank = zset.countLeading((_, score) => score < start);
      rank < endRank;
      rank += MEMBERS_PER_WALK
    ) {
      const matches: Match[] = []
      zset.walk(rank, Math.min(MEMBERS_PER_WALK, endRank - rank), false, (member, score) => {
        const distance = distanceWithin(centre, shape, pointOf(score))
        if (distance !== undefined) matches.push({ member, score, distance })
      })
      yield* matches
    }
  }
}
