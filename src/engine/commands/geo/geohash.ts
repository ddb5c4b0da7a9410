// A position is stored as a score: its column and row in a grid of 2^26 by 2^26 cells, with their bits interleaved.

export interface Point {
  readonly longitude: number
  readonly latitude: number
}

/** One of the 2^step by 2^step cells of a grid. The eastern and the northern edge lie in cells beyond the last. */
export interface Cell {
  readonly column: number
  readonly row: number
  readonly step: number
}

export const FINEST_STEP = 26
export const MAX_LONGITUDE = 180
/** Where the square map of Web Mercator ends. */
export const MAX_LATITUDE = 85.05112878

const BASE_32 = '0123456789bcdefghjkmnpqrstuvwxyz'

/** Moves each of 16 bits to twice its position. */
function spread(bits: number): number {
  bits = (bits | (bits << 8)) & 0x00ff00ff
  bits = (bits | (bits << 4)) & 0x0f0f0f0f
  bits = (bits | (bits << 2)) & 0x33333333
  return (bits | (bits << 1)) & 0x55555555
}

/** The inverse of `spread`, which drops the odd bits. */
function gather(bits: number): number {
  bits &= 0x55555555
  bits = (bits | (bits >>> 1)) & 0x33333333
  bits = (bits | (bits >>> 2)) & 0x0f0f0f0f
  bits = (bits | (bits >>> 4)) & 0x00ff00ff
  return (bits | (bits >>> 8)) & 0xffff
}

function interleave({ column, row }: Cell): number {
  const half = (shift: number) => 2 * spread((column >>> shift) & 0xffff) + spread((row >>> shift) & 0xffff)
  return half(16) * 2 ** 32 + half(0)
}

export function cellOf({ longitude, latitude }: Point, step: number, maxLatitude = MAX_LATITUDE): Cell {
  const along = (degrees: number, max: number) => Math.floor(((degrees + max) / (2 * max)) * 2 ** step)
  return { column: along(longitude, MAX_LONGITUDE), row: along(latitude, maxLatitude), step }
}

export function edgesOf({ column, row, step }: Cell) {
  const edge = (index: number, max: number) => (index / 2 ** step) * (2 * max) - max
  return {
    west: edge(column, MAX_LONGITUDE),
    east: edge(column + 1, MAX_LONGITUDE),
    south: edge(row, MAX_LATITUDE),
    north: edge(row + 1, MAX_LATITUDE),
  }
}

/** The scores of the points in a cell, up to but without `end`. */
export function scoresOf(cell: Cell): { start: number; end: number } {
  const width = 4 ** (FINEST_STEP - cell.step)
  const start = interleave(cell) * width
  return { start, end: start + width }
}

export function scoreOf(point: Point): number {
  return interleave(cellOf(point, FINEST_STEP))
}

/** The middle of the score's cell. Any score stands for some point, since ZADD can write to the same key. */
export function pointOf(score: number): Point {
  const bits = Math.min(Math.max(score, 0), 2 ** 64 - 2048)
  const [high, low] = [(bits / 2 ** 32) >>> 0, bits >>> 0]
  const { west, east, south, north } = edgesOf({
    column: gather(high >>> 1) * 2 ** 16 + gather(low >>> 1),
    row: gather(high) * 2 ** 16 + gather(low),
    step: FINEST_STEP,
  })
  return {
    longitude: Math.min((west + east) / 2, MAX_LONGITUDE),
    latitude: Math.min((south + north) / 2, MAX_LATITUDE),
  }
}

/** The standard geohash, whose grid reaches the poles. 52 bits fill ten characters, and Redis adds a `0`. */
export function geohashOf(point: Point): string {
  const cell = cellOf(point, FINEST_STEP, 90)
  const bits = interleave({ ...cell, column: cell.column % 2 ** FINEST_STEP })
  let text = ''
  for (let shift = 2 * FINEST_STEP - 5; shift > 0; shift -= 5)
    text += BASE_32[Math.floor(bits / 2 ** shift) % 32]!
  return `${text}0`
}
