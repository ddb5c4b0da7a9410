import { parseInteger } from '../numbers/integers.js'

/** Where a run of keys lies among a command's arguments, in the terms of COMMAND INFO's key specifications. */
export interface KeySpec {
  readonly begin:
    | { readonly type: 'index'; readonly index: number }
    | { readonly type: 'keyword'; readonly keyword: string; readonly startFrom: number }
    | { readonly type: 'unknown' }
  /** A range's `last` counts from its first key, or from the end if negative; `limit: 2` takes half of what is left. */
  readonly find:
    | { readonly type: 'range'; readonly last: number; readonly step: number; readonly limit: number }
    | { readonly type: 'keynum' }
    | { readonly type: 'unknown' }
  /** Such as `RW`, `access`, `delete`. Default: derived from whether the command writes. */
  readonly flags?: readonly string[]
}

/** A key of one request, and what the request does to it. */
export interface KeyUse {
  readonly position: number
  readonly flags: readonly string[]
}

/** What SET and BITFIELD do to their key depends on their options. */
export function variableFlags(command: string, argv: readonly string[]): string[] {
  const has = (option: RegExp) => argv.slice(command === 'set' ? 3 : 2).some((word) => option.test(word))
  if (command === 'set') return has(/^get$/i) ? ['RW', 'access', 'update'] : ['OW', 'update']
  return has(/^(set|incrby)$/i) ? ['RW', 'access', 'update'] : ['RO', 'access']
}

/** The arguments from `first` to `last`, which counts from the end if negative. */
export function keyRange(first: number, last: number, step = 1): KeySpec {
  return {
    begin: { type: 'index', index: first },
    find: { type: 'range', last: last < 0 ? last : last - first, step, limit: 0 },
  }
}

export const keyAt = (index: number) => keyRange(index, index)
export const firstKey = keyAt(1)
export const allKeys = keyRange(1, -1)
export const unknownKeys: KeySpec = { begin: { type: 'unknown' }, find: { type: 'unknown' } }

/** A count at `index`, then that many keys. */
export function countedKeys(index: number): KeySpec {
  return { begin: { type: 'index', index }, find: { type: 'keynum' } }
}

/** The keys after a keyword, which is sought from `startFrom` on, or backwards if that is negative. */
export function keysAfter(keyword: string, startFrom: number, { last = 0, limit = 0 } = {}): KeySpec {
  return { begin: { type: 'keyword', keyword, startFrom }, find: { type: 'range', last, step: 1, limit } }
}

export function flagged(spec: KeySpec, ...flags: string[]): KeySpec {
  return { ...spec, flags }
}

function firstPosition({ begin }: KeySpec, argv: readonly string[]): number | undefined {
  if (begin.type !== 'keyword') return begin.type === 'index' ? begin.index : undefined
  const step = begin.startFrom < 0 ? -1 : 1
  for (
    let at = step < 0 ? argv.length + begin.startFrom : begin.startFrom;
    at > 0 && at < argv.length;
    at += step
  ) {
    if (argv[at]!.toUpperCase() === begin.keyword) return at + 1
  }
  return undefined
}

/** The positions of the keys in `argv`; none if the arguments do not fit the specification. */
export function keyPositions(spec: KeySpec, argv: readonly string[]): number[] {
  const { find } = spec
  let first = firstPosition(spec, argv)
  if (first === undefined || find.type === 'unknown') return []
  let last: number
  if (find.type === 'keynum') last = first + (parseInteger(argv[first++] ?? '') ?? 0)
  else if (find.last >= 0) last = first + find.last
  else last = first + Math.floor((argv.length - first) / (find.limit || 1)) + find.last

  const positions = []
  if (last >= argv.length) return []
  for (let at = first; at <= last; at += find.type === 'range' ? find.step : 1) positions.push(at)
  return positions
}
