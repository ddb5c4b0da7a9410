import { spend } from '../runtime/budget.js'
import { fail } from '../runtime/stack.js'
import { untilZeroByte, type Value } from '../runtime/values.js'

export const NO_MATCH = -1
const MAX_CAPTURES = 32
const UNFINISHED = -1
const POSITION = -2

/** For each letter of a class such as `%a`, whether each byte belongs to it. */
const CLASSES = new Map<string, boolean[]>()
const CLASS_PATTERNS = {
  a: /[a-z]/i,
  c: /[^ -~\x80-\xff]/,
  d: /\d/,
  l: /[a-z]/,
  p: /[!-/:-@[-`{-~]/,
  s: /[ \t-\r]/,
  u: /[A-Z]/,
  w: /[a-z\d]/i,
  x: /[a-f\d]/i,
  z: /\0/,
}
for (const [letter, pattern] of Object.entries(CLASS_PATTERNS)) {
  const members = Array.from({ length: 256 }, (_, byte) => pattern.test(String.fromCharCode(byte)))
  CLASSES.set(letter, members).set(
    letter.toUpperCase(),
    members.map((isMember) => !isMember),
  )
}

function isInClass(byte: number, letter: string): boolean {
  return CLASSES.get(letter)?.[byte] ?? letter.charCodeAt(0) === byte
}

interface Capture {
  readonly start: number
  length: number
}

/** Lua's patterns, by backtracking. `at` is an offset in the subject, and `item` one in the pattern. */
export class Matcher {
  private readonly pattern: string
  private readonly captures: Capture[] = []

  constructor(
    private readonly subject: string,
    pattern: string,
  ) {
    this.pattern = untilZeroByte(pattern)
  }

  /** Where a match that starts at `start` ends, or `NO_MATCH`. */
  matchAt(start: number): number {
    if (this.captures.length > 0) this.captures.length = 0
    return this.match(start, 0)
  }

  /** A capture of the last match, which ran from `start` to `end`. Without any, number 0 is the whole match. */
  capture(number: number, start: number, end: number): string | number {
    const capture = this.captures[number]
    if (capture === undefined)
      return number === 0 ? this.subject.slice(start, end) : fail('invalid capture index')
    if (capture.length === UNFINISHED) fail('unfinished capture')
    if (capture.length === POSITION) return capture.start + 1
    return this.subject.slice(capture.start, capture.start + capture.length)
  }

  allCaptures(start: number, end: number): Value[] {
    return this.captures.map((_, number) => this.capture(number, start, end))
  }

  capturesOrWhole(start: number, end: number): Value[] {
    return this.captures.length > 0 ? this.allCaptures(start, end) : [this.capture(0, start, end)]
  }

  private match(at: number, item: number): number {
    const { pattern } = this
    while (at !== NO_MATCH && item < pattern.length) {
      spend(1)
      const symbol = pattern[item]
      if (symbol === '(') return this.openCapture(at, item + 1)
      if (symbol === ')') return this.closeCapture(at, item + 1)
      if (symbol === '$' && item + 1 === pattern.length) return at === this.subject.length ? at : NO_MATCH

      const escaped = symbol === '%' ? pattern.charAt(item + 1) : ''
      if (escaped === 'b') {
        at = this.matchBalanced(at, item + 2)
        item += 4
      } else if (escaped === 'f') {
        if (pattern[item + 2] !== '[') fail("missing '[' after '%f' in pattern")
        const end = this.endOfItem(item + 2)
        const isInSet = (offset: number) =>
          this.isInSet(this.subject.charCodeAt(offset) || 0, item + 2, end - 1)
        if (isInSet(at - 1) || !isInSet(at)) return NO_MATCH
        item = end
      } else if (escaped >= '0' && escaped <= '9') {
        at = this.matchEarlierCapture(at, Number(escaped) - 1)
        item += 2
      } else {
        const end = this.endOfItem(item)
        const repetition = pattern[end]
        if (repetition === '*') return this.matchLongest(at, item, end, 0)
        if (repetition === '+') return this.matchLongest(at, item, end, 1)
        if (repetition === '-') return this.matchShortest(at, item, end)
        const isMatch = this.matchesOne(at, item, end)
        if (repetition === '?') {
          const withIt = isMatch ? this.match(at + 1, end + 1) : NO_MATCH
          if (withIt !== NO_MATCH) return withIt
          item = end + 1
        } else {
          at = isMatch ? at + 1 : NO_MATCH
          item = end
        }
      }
    }
    return at
  }

  private endOfItem(item: number): number {
    const { pattern } = this
    if (pattern[item] === '%')
      return item + 1 < pattern.length ? item + 2 : fail("malformed pattern (ends with '%')")
    if (pattern[item] !== '[') return item + 1
    let end = pattern[item + 1] === '^' ? item + 2 : item + 1
    do {
      if (end >= pattern.length) fail("malformed pattern (missing ']')")
      end += pattern[end] === '%' ? 2 : 1
    } while (pattern[end] !== ']')
    return end + 1
  }

  private matchesOne(at: number, item: number, end: number): boolean {
    if (at >= this.subject.length) return false
    const byte = this.subject.charCodeAt(at)
    switch (this.pattern[item]) {
      case '.':
        return true
      case '%':
        return isInClass(byte, this.pattern.charAt(item + 1))
      case '[':
        return this.isInSet(byte, item, end - 1)
      default:
        return this.pattern.charCodeAt(item) === byte
    }
  }

  private isInSet(byte: number, opening: number, closing: number): boolean {
    const { pattern } = this
    const isNegated = pattern[opening + 1] === '^'
    spend((closing - opening) >> 4)
    for (let item = opening + (isNegated ? 2 : 1); item < closing; item++) {
      if (pattern[item] === '%') {
        if (isInClass(byte, pattern.charAt(++item))) return !isNegated
      } else if (pattern[item + 1] === '-' && item + 2 < closing) {
        item += 2
        if (pattern.charCodeAt(item - 2) <= byte && byte <= pattern.charCodeAt(item)) return !isNegated
      } else if (pattern.charCodeAt(item) === byte) return !isNegated
    }
    return isNegated
  }

  private matchLongest(at: number, item: number, end: number, least: number): number {
    let count = 0
    while (this.matchesOne(at + count, item, end)) count++
    spend(count >> 4)
    for (; count >= least; count--) {
      const matchEnd = this.match(at + count, end + 1)
      if (matchEnd !== NO_MATCH) return matchEnd
    }
    return NO_MATCH
  }

  private matchShortest(at: number, item: number, end: number): number {
    for (; ; at++) {
      const matchEnd = this.match(at, end + 1)
      if (matchEnd !== NO_MATCH || !this.matchesOne(at, item, end)) return matchEnd
    }
  }

  private matchBalanced(at: number, item: number): number {
    const { pattern, subject } = this
    if (item + 1 >= pattern.length) fail('unbalanced pattern')
    if (subject[at] !== pattern[item]) return NO_MATCH
    for (let open = 1; ++at < subject.length; spend(1)) {
      if (subject[at] === pattern[item + 1]) open--
      else if (subject[at] === pattern[item]) open++
      if (open === 0) return at + 1
    }
    return NO_MATCH
  }

  private matchEarlierCapture(at: number, number: number): number {
    const capture = this.captures[number]
    if (capture === undefined || capture.length === UNFINISHED) fail('invalid capture index')
    if (capture.length === POSITION) return NO_MATCH
    const text = this.subject.slice(capture.start, capture.start + capture.length)
    spend(text.length >> 6)
    return this.subject.startsWith(text, at) ? at + text.length : NO_MATCH
  }

  private openCapture(at: number, item: number): number {
    if (this.captures.length >= MAX_CAPTURES) fail('too many captures')
    const isPosition = this.pattern[item] === ')'
    this.captures.push({ start: at, length: isPosition ? POSITION : UNFINISHED })
    const matchEnd = this.match(at, isPosition ? item + 1 : item)
    if (matchEnd === NO_MATCH) this.captures.pop()
    return matchEnd
  }

  private closeCapture(at: number, item: number): number {
    const capture =
      this.captures.findLast(({ length }) => length === UNFINISHED) ?? fail('invalid pattern capture')
    capture.length = at - capture.start
    const matchEnd = this.match(at, item)
    if (matchEnd === NO_MATCH) capture.length = UNFINISHED
    return matchEnd
  }
}
