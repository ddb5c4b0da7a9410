// The sparse encoding: runs of equal registers, each in one of three forms that hold its numbers less one.
//   00llllll           up to 64 zeros
//   01llllll llllllll  up to 16,384 zeros
//   1rrrrrll           up to 4 registers of a rank up to 32
import { corrupted, HEADER_SIZE, REGISTERS } from './layout.js'

const LONG_ZEROS = 0x40
const RANKED = 0x80
const MOST_SHORT_ZEROS = 64
const MOST_RANKED = 4
const HIGHEST_SPARSE_RANK = 32
/** How far Redis looks for runs to join after a change. Looking further would give other bytes. */
const JOIN_STEPS = 5

export interface Run {
  /** Where its bytes begin, and how many they are. */
  readonly at: number
  readonly size: number
  readonly firstIndex: number
  readonly length: number
  readonly rank: number
}

const sizeOf = (code: number) => (code >= LONG_ZEROS && code < RANKED ? 2 : 1)
const rankOf = (code: number) => (code < RANKED ? 0 : ((code >>> 2) & 0x1f) + 1)

function lengthAt(bytes: Buffer, at: number): number {
  const code = bytes[at]!
  if (code >= RANKED) return (code & 3) + 1
  return (code < LONG_ZEROS ? code : ((code - LONG_ZEROS) << 8) | (bytes[at + 1] ?? 0)) + 1
}

function runAt(bytes: Buffer, at: number, firstIndex: number): Run {
  return { at, size: sizeOf(bytes[at]!), firstIndex, length: lengthAt(bytes, at), rank: rankOf(bytes[at]!) }
}

export function encodeRun(rank: number, length: number): number[] {
  if (length === 0) return []
  if (rank > 0) return [RANKED | ((rank - 1) << 2) | (length - 1)]
  return length <= MOST_SHORT_ZEROS ? [length - 1] : [LONG_ZEROS | ((length - 1) >>> 8), (length - 1) & 0xff]
}

/** Throws as soon as the runs pass the last register, or in the end if they fall short of it. */
export function forEachRun(bytes: Buffer, visit: (run: Run) => void): void {
  let index = 0
  for (let at = HEADER_SIZE; at < bytes.length;) {
    const run = runAt(bytes, at, index)
    if ((index += run.length) > REGISTERS) throw corrupted()
    visit(run)
    at += run.size
  }
  if (index < REGISTERS) throw corrupted()
}

/**
 * A copy with one register raised to `rank`. It is `bytes` itself if the register is that high already, and `undefined`
 * if the rank or the size calls for the dense encoding.
 */
export function withRaised(bytes: Buffer, index: number, rank: number, maxSize: number): Buffer | undefined {
  if (rank > HIGHEST_SPARSE_RANK) return undefined
  let previous = HEADER_SIZE
  let at = HEADER_SIZE
  let firstIndex = 0
  for (; ; previous = at, at += sizeOf(bytes[at]!)) {
    if (at >= bytes.length) throw corrupted()
    const nextIndex = firstIndex + lengthAt(bytes, at)
    if (nextIndex > index) break
    firstIndex = nextIndex
  }
  const run = runAt(bytes, at, firstIndex)
  if (run.rank >= rank) return bytes
  const split = Uint8Array.of(
    ...encodeRun(run.rank, index - firstIndex),
    ...encodeRun(rank, 1),
    ...encodeRun(run.rank, firstIndex + run.length - index - 1),
  )
  const growth = split.length - run.size
  if (growth > 0 && bytes.length + growth > maxSize) return undefined
  return joinRuns(Buffer.concat([bytes.subarray(0, at), split, bytes.subarray(at + run.size)]), previous)
}

/** Joins neighbouring runs of one rank in place, and gives what is left of `bytes`. */
function joinRuns(bytes: Buffer, at: number): Buffer {
  let end = bytes.length
  for (let steps = JOIN_STEPS; steps > 0 && at + 1 < end; steps--) {
    const rank = rankOf(bytes[at]!)
    const length = lengthAt(bytes, at) + lengthAt(bytes, at + 1)
    if (rank > 0 && rank === rankOf(bytes[at + 1]!) && length <= MOST_RANKED) {
      bytes.copyWithin(at, at + 1, end--).set(encodeRun(rank, length), at)
    } else {
      at += sizeOf(bytes[at]!)
    }
  }
  return bytes.subarray(0, end)
}
