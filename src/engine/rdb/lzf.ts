// Marc Lehmann's LZF format, a series of runs:
//   000LLLLL bytes…               L + 1 literal bytes
//   LLLddddd dddddddd             L + 2 bytes copied from d + 1 bytes back
//   111ddddd LLLLLLLL dddddddd    L + 9 bytes, likewise
import { RdbError } from './format.js'

const LONGEST_LITERAL = 32
const SHORTEST_MATCH = 3
const LONGEST_MATCH = 264
const FARTHEST_MATCH = 8192

/** Three bytes at best stand for the longest match. */
export const GREATEST_EXPANSION = LONGEST_MATCH / 3

const HASH_BITS = 13
// Where each three-byte sequence was last seen, counted on through all inputs so that the table need not be
// cleared for each: what an earlier input left comes out as a place before `start`.
const lastSeen = new Int32Array(1 << HASH_BITS)
let nextOrigin = 1

/** Compresses `source[start…end)` into `target`. Gives the size, or 0 if it would pass `limit`. */
export function compress(
  source: Uint8Array,
  start: number,
  end: number,
  target: Uint8Array,
  limit: number,
): number {
  if (nextOrigin + end >= 2 ** 30) {
    lastSeen.fill(0)
    nextOrigin = 1
  }
  const origin = nextOrigin - start
  nextOrigin += end - start

  let size = 0
  let literalsFrom = start
  for (let at = start; at + SHORTEST_MATCH <= end;) {
    const sequence = (source[at]! << 16) | (source[at + 1]! << 8) | source[at + 2]!
    const slot = Math.imul(sequence, 0x9e3779b1) >>> (32 - HASH_BITS)
    const from = lastSeen[slot]! - origin
    lastSeen[slot] = origin + at
    let matched = 0
    if (from >= start && at - from <= FARTHEST_MATCH) {
      const longest = Math.min(LONGEST_MATCH, end - at)
      while (matched < longest && source[from + matched] === source[at + matched]) matched++
    }
    if (matched < SHORTEST_MATCH) {
      at++
      continue
    }
    if (size + literalsSize(at - literalsFrom) + 3 > limit) return 0
    size = putLiterals(source, literalsFrom, at, target, size)
    const distance = at - from - 1
    target[size++] = (Math.min(matched - 2, 7) << 5) | (distance >> 8)
    if (matched >= 9) target[size++] = matched - 9
    target[size++] = distance & 255
    literalsFrom = at += matched
  }
  if (size + literalsSize(end - literalsFrom) > limit) return 0
  return putLiterals(source, literalsFrom, end, target, size)
}

function literalsSize(count: number): number {
  return count + Math.ceil(count / LONGEST_LITERAL)
}

function putLiterals(source: Uint8Array, from: number, to: number, target: Uint8Array, size: number): number {
  while (from < to) {
    const end = Math.min(to, from + LONGEST_LITERAL)
    target[size++] = end - from - 1
    while (from < end) target[size++] = source[from++]!
  }
  return size
}

/** Expands `source[at…end)` to exactly `length` bytes at the start of `target`. */
export function decompress(
  source: Uint8Array,
  at: number,
  end: number,
  target: Uint8Array,
  length: number,
): void {
  let size = 0
  while (at < end) {
    const control = source[at++]!
    if (control < LONGEST_LITERAL) {
      const runEnd = at + control + 1
      if (runEnd > end || size + control >= length) throw damaged()
      while (at < runEnd) target[size++] = source[at++]!
    } else {
      let count = (control >> 5) + 2
      if (at + (count === 9 ? 2 : 1) > end) throw damaged()
      if (count === 9) count += source[at++]!
      let from = size - (((control & 31) << 8) | source[at++]!) - 1
      if (from < 0 || size + count > length) throw damaged()
      // Byte by byte, because a match may overlap its own output.
      while (count-- > 0) target[size++] = target[from++]!
    }
  }
  if (size !== length) throw damaged()
}

function damaged(): RdbError {
  return new RdbError('a compressed string is damaged')
}
