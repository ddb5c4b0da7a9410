import type { Arguments } from '../../dispatch/arguments.js'
import { ReplyError } from '../../resp/reply.js'
import type { StreamId } from '../../structures/stream/id.js'
import { MAX_ID, MAX_ID_PART, streamId } from '../../structures/stream/id.js'

const LONGEST_ID = 127
// Each part is read as C's strtoull reads it, and the whole ends at a NUL.
const ID = /^[ \t-\r]*\+?(\d+)(?:-[ \t-\r]*\+?(\d+))?(?:\0|$)/

export const invalidId = () => new ReplyError('ERR Invalid stream ID specified as stream command argument')

/** Reads `milliseconds-sequence`, or `milliseconds` alone. */
export function tryParseId(text: string, missingSequence = 0n): StreamId | undefined {
  const match = text.length <= LONGEST_ID ? ID.exec(text) : null
  if (match === null) return undefined
  const milliseconds = BigInt(match[1]!)
  const sequence = match[2] === undefined ? missingSequence : BigInt(match[2])
  return milliseconds > MAX_ID_PART || sequence > MAX_ID_PART ? undefined : streamId(milliseconds, sequence)
}

export function parseId(text: string, missingSequence = 0n): StreamId {
  const id = tryParseId(text, missingSequence)
  if (id === undefined) throw invalidId()
  return id
}

/** An id, or `-` or `+` for the lowest and the highest. */
export function parseIdOrEnd(text: string, missingSequence = 0n): StreamId {
  if (text === '-') return 0n
  return text === '+' ? MAX_ID : parseId(text, missingSequence)
}

/** The lowest id within a range that starts at `text`, where `(` leaves the id itself out. */
export function parseRangeStart(text: string): StreamId {
  if (!text.startsWith('(')) return parseIdOrEnd(text)
  const id = parseId(text.slice(1))
  if (id === MAX_ID) throw new ReplyError('ERR invalid start ID for the interval')
  return id + 1n
}

export function parseRangeEnd(text: string): StreamId {
  if (!text.startsWith('(')) return parseIdOrEnd(text, MAX_ID_PART)
  const id = parseId(text.slice(1), MAX_ID_PART)
  if (id === 0n) throw new ReplyError('ERR invalid end ID for the interval')
  return id - 1n
}

/** A value for one of a stream's counters, which stop at the largest integer that a number holds exactly. */
export function readCounter(args: Arguments, message?: string): number {
  return Math.min(args.integer(message), Number.MAX_SAFE_INTEGER)
}
