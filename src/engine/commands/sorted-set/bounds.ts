import { notInteger } from '../../errors.js'
import { parseLeniently } from '../../numbers/strtod.js'
import { parseInteger } from '../../numbers/integers.js'
import { ReplyError } from '../../resp/reply.js'
import type { SortedSetValue } from '../../structures/sorted-set.js'
import type { Leading } from '../../structures/sorted-set/ranking.js'
import type { Span } from '../collections/index-range.js'
import { spanOfIndexes } from '../collections/index-range.js'

export type RangeKind = 'rank' | 'score' | 'lex'

/** A range that has been checked, and can be turned into the ranks that it covers in a given set. */
export type Range = (zset: SortedSetValue) => Span

/** Which entries come before the cut that a bound makes. `isUpper` says which end of the range it is. */
type ParseBound = (text: string, isUpper: boolean) => Leading

const parseScoreBound: ParseBound = (text, isUpper) => {
  const isOpen = text.startsWith('(')
  const bound = parseLeniently(isOpen ? text.slice(1) : text)
  if (bound === undefined) throw new ReplyError('ERR min or max is not a float')
  return isOpen === isUpper ? (_, score) => score < bound : (_, score) => score <= bound
}

const parseLexBound: ParseBound = (text, isUpper) => {
  if (/^[+-](\0|$)/.test(text)) return () => text.startsWith('+')
  if (!/^[([]/.test(text)) throw new ReplyError('ERR min or max not valid string range item')
  const bound = text.slice(1)
  return text.startsWith('(') === isUpper ? (member) => member < bound : (member) => member <= bound
}

function parseRankRange(firstText: string, lastText: string, descending: boolean): Range {
  const first = parseInteger(firstText)
  const last = parseInteger(lastText)
  if (first === undefined || last === undefined) throw notInteger()
  return ({ size }) => {
    const { start, count } = spanOfIndexes(first, last, size)
    return { start: descending ? size - start - count : start, count }
  }
}

/** `from` and `to` are in the order of reading: when descending, `from` is the upper bound. */
export function parseRange(kind: RangeKind, from: string, to: string, descending = false): Range {
  if (kind === 'rank') return parseRankRange(from, to, descending)
  const parseBound = kind === 'score' ? parseScoreBound : parseLexBound
  const beforeRange = parseBound(descending ? to : from, false)
  const upToItsEnd = parseBound(descending ? from : to, true)
  return (zset) => {
    const start = zset.countLeading(beforeRange)
    return { start, count: Math.max(0, zset.countLeading(upToItsEnd) - start) }
  }
}
