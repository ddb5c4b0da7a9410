/** One byte, any byte, or a class as a table of 256 bits. */
type Token = number | Uint32Array
/** What stands between two stars. It matches a fixed number of bytes. */
type Segment = readonly Token[]
/** Where a segment first ends within `text[from, to)`, or -1. */
type Finder = (text: string, from: number, to: number) => number

const ANY = -1

const BYTES_PER_TOKEN = 24
/** For a segment with its finder, or for a class. */
const BYTES_PER_PART = 600
/** A wildcard finder comes to keep a typed array for each byte value. */
const BYTES_OF_MASKS = 256 * 250

function accepts(token: Token, byte: number): boolean {
  if (typeof token === 'number') return token === byte || token === ANY
  return ((token[byte >>> 5]! >>> (byte & 31)) & 1) === 1
}

// Redis takes a range in either order, and an unclosed class to the end of the pattern.
function parseClass(pattern: string, start: number): { token: Token; end: number } {
  const token = new Uint32Array(8)
  const isNegated = pattern[start] === '^'
  let at = isNegated ? start + 1 : start
  for (; at < pattern.length && pattern[at] !== ']'; at++) {
    const isEscaped = pattern[at] === '\\' && at + 1 < pattern.length
    if (isEscaped) at++
    const first = pattern.charCodeAt(at)
    if (!isEscaped && pattern[at + 1] === '-' && at + 2 < pattern.length) at += 2
    const last = pattern.charCodeAt(at)
    for (let byte = Math.min(first, last); byte <= Math.max(first, last); byte++) {
      token[byte >>> 5]! |= 1 << (byte & 31)
    }
  }
  return { token: isNegated ? token.map((bits) => ~bits) : token, end: at }
}

function parseSegments(pattern: string): Segment[] {
  let current: Token[] = []
  const segments = [current]
  for (let at = 0; at < pattern.length; at++) {
    if (pattern[at] === '*') {
      if (current.length > 0 || segments.length === 1) segments.push((current = []))
    } else if (pattern[at] === '?') {
      current.push(ANY)
    } else if (pattern[at] === '[') {
      const { token, end } = parseClass(pattern, at + 1)
      current.push(token)
      at = end
    } else {
      if (pattern[at] === '\\' && at + 1 < pattern.length) at++
      current.push(pattern.charCodeAt(at))
    }
  }
  return segments
}

function matchesAt(segment: Segment, text: string, start: number): boolean {
  for (let index = 0; index < segment.length; index++) {
    if (!accepts(segment[index]!, text.charCodeAt(start + index))) return false
  }
  return true
}

/** Knuth, Morris and Pratt's search: one pass over the text, however the bytes repeat. */
function literalFinder(bytes: Segment): Finder {
  const fallback = [0]
  const advance = (matched: number, byte: Token) => {
    while (matched > 0 && bytes[matched] !== byte) matched = fallback[matched - 1]!
    return bytes[matched] === byte ? matched + 1 : 0
  }
  for (let index = 1; index < bytes.length; index++)
    fallback.push(advance(fallback[index - 1]!, bytes[index]!))
  return (text, from, to) => {
    for (let at = from, matched = 0; at < to; at++) {
      matched = advance(matched, text.charCodeAt(at))
      if (matched === bytes.length) return at + 1
    }
    return -1
  }
}

/** The shift-and search: follows every partial match at once, 32 to a word. */
function wildcardFinder(segment: Segment): Finder {
  const words = Math.ceil(segment.length / 32)
  const lastBit = 1 << ((segment.length - 1) & 31)
  const masks: Int32Array[] = []
  function maskOf(byte: number): Int32Array {
    const mask = new Int32Array(words)
    segment.forEach((token, index) => (mask[index >>> 5]! |= +accepts(token, byte) << (index & 31)))
    return mask
  }
  return (text, from, to) => {
    if (to - from < segment.length) return -1
    const state = new Array<number>(words).fill(0)
    for (let at = from; at < to; at++) {
      const byte = text.charCodeAt(at)
      const mask = (masks[byte] ??= maskOf(byte))
      for (let word = 0, carry = 1; word < words; word++) {
        const bits = state[word]!
        state[word] = ((bits << 1) | carry) & mask[word]!
        carry = bits >>> 31
      }
      if (state[words - 1]! & lastBit) return at + 1
    }
    return -1
  }
}

function finderOf(segment: Segment): Finder {
  const isLiteral = segment.every((token) => typeof token === 'number' && token !== ANY)
  return isLiteral ? literalFinder(segment) : wildcardFinder(segment)
}

/**
 * Compiles one of Redis's glob patterns. Matching never backtracks: the earliest place for each part between
 * two stars leaves the most room for the rest.
 */
export function compileGlob(pattern: string, ignoreCase = false): (text: string) => boolean {
  if (ignoreCase) {
    const matches = compileGlob(pattern.toLowerCase())
    return (text) => matches(text.toLowerCase())
  }
  const [head = [], ...middle] = parseSegments(pattern)
  const tail = middle.pop()
  if (tail === undefined) return (text) => text.length === head.length && matchesAt(head, text, 0)

  const finders = middle.map(finderOf)
  return (text) => {
    const end = text.length - tail.length
    // In Redis no pattern with a star matches the empty string; KEYS and SCAN treat a lone star apart.
    if (text === '' || end < head.length || !matchesAt(head, text, 0) || !matchesAt(tail, text, end))
      return false
    let position = head.length
    return finders.every((find) => (position = find(text, position, end)) >= 0)
  }
}

/** About the most that a compiled pattern comes to take of the heap. */
export function globBytes(pattern: string): number {
  let stars = 0
  let wildcards = 0
  for (const character of pattern) {
    if (character === '*') stars++
    else if (character === '?' || character === '[') wildcards++
  }
  const wildcardFinders = Math.min(Math.max(stars - 1, 0), wildcards)
  return (
    pattern.length * BYTES_PER_TOKEN +
    (1 + stars + wildcards) * BYTES_PER_PART +
    wildcardFinders * BYTES_OF_MASKS
  )
}

/** A filter for KEYS and the SCAN family. */
export function compileFilter(pattern: string): (text: string) => boolean {
  return pattern === '*' ? () => true : compileGlob(pattern)
}
