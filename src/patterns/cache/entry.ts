import { unescape } from 'node:querystring'
import type { KeyLayout } from '../../client/keys.js'
import { literal } from '../../client/scan.js'
import { isNullPayload } from './codec.js'
import { shareOf, type Policy } from './policy.js'
import { parseTags, type Tag } from './tags.js'

/**
 * A tag or an inner entry, as it was when an entry was built. The entry is valid while that key holds the stamp, and
 * fresh no longer than `until` on that key's server (0 for no limit).
 */
export type Dependency = readonly [key: string, stamp: string, until: number, writtenAs?: string]

/** lua/state.lua gives the stored form. */
export interface Entry {
  readonly stamp: string
  /** On the server's clock. */
  readonly storedAt: number
  readonly freshMs: number
  /** The key outlives the value's freshness by this much, for `staleIfError`. */
  readonly staleMs: number
  /** A recent write cut its life short. */
  readonly isCapped: boolean
  /** A load is under way, whose lease may keep the key past the entry's end. */
  readonly isLeased: boolean
  dependencies: readonly Dependency[]
  payload: string
}

/** What a read asks for. */
export interface Target {
  /** The user's name for it. */
  readonly key: string
  readonly entryKey: string
  /** An entry that lacks one of these would not end with it, and so is not for this read. */
  readonly tags: readonly Tag[]
  readonly policy: Policy
}

export const FOR_EVER = -1
export const NONE: readonly never[] = []
const AFTER_ENTRIES_START = /^(?:@([^:]+))?:(.*)/s
const HEAD = /^(L [^\n]*\n)?2 ([\w.]+@\w+) (\d+) (-1|\d+) (\d+) ([01]) /

export const entryKeyOf = (keys: KeyLayout, key: string, version?: string) =>
  keys.of(version === undefined ? 'cache' : `cache@${encodeURIComponent(version)}`, key)
export const stateKeyOf = (keys: KeyLayout, valueKey: string) => keys.beside(valueKey, 'state')
export const versionsKeyOf = (keys: KeyLayout, entryKey: string) => keys.beside(entryKey, 'versions')
/** Carries the Redis key of each entry or tag that has changed, for the local tiers. */
export const changesChannel = (keys: KeyLayout) => keys.of('changes', 'cache')

/** What the Redis keys of all entries start with, whatever their version. */
const entriesStart = (keys: KeyLayout) => entryKeyOf(keys, '').slice(0, -1)
/** For a scan. It matches some other keys too, which `entryNameOf` tells apart. */
export const entryPattern = (keys: KeyLayout, keyPattern: string) =>
  `${literal(entriesStart(keys))}*:${keyPattern}`

/** The reverse of `entryKeyOf`. */
export function entryNameOf(
  keys: KeyLayout,
  entryKey: string,
): { key: string; version?: string } | undefined {
  const start = entriesStart(keys)
  const name = entryKey.startsWith(start) ? AFTER_ENTRIES_START.exec(entryKey.slice(start.length)) : null
  return name ? { key: name[2]!, version: name[1] && unescape(name[1]) } : undefined
}

export const writtenKeyOf = ([key, , , writtenAs]: Dependency) => writtenAs ?? key

/** Each version has an entry of its own. They share one more tag, which a write of the key ends. */
export function targetOf(keys: KeyLayout, key: string, policy: Policy): Target {
  const entryKey = entryKeyOf(keys, key)
  const { tags } = policy
  if (policy.version === undefined) return { key, entryKey, tags, policy }
  return {
    key,
    entryKey: entryKeyOf(keys, key, policy.version),
    tags: [...tags, [versionsKeyOf(keys, entryKey), entryKey]],
    policy,
  }
}

export function tagsOfValue(keys: KeyLayout, { tagsOf }: Policy, value: unknown): readonly Tag[] {
  if (tagsOf === undefined) return NONE
  return parseTags(keys, 'the tags that tagsOf returns', tagsOf(value as never))
}

/** Reads an entry as far as its dependencies, and leaves the rest in `payload`. */
export function parseHead(text: string): Entry | undefined {
  const head = HEAD.exec(text)
  if (head === null) return undefined
  return {
    stamp: head[2]!,
    storedAt: +head[3]!,
    freshMs: head[4] === '-1' ? Infinity : +head[4]!,
    staleMs: +head[5]!,
    isCapped: head[6] === '1',
    isLeased: head[1] !== undefined,
    dependencies: NONE,
    payload: text.slice(head[0].length),
  }
}

const isDependency = ([key, stamp, until]: Dependency) =>
  typeof key === 'string' && typeof stamp === 'string' && typeof until === 'number'

export function parseEntry(text: string): Entry | undefined {
  const entry = parseHead(text)
  const lineEnd = entry?.payload.indexOf('\n') ?? -1
  if (entry === undefined || lineEnd < 0) return undefined
  try {
    if (lineEnd > 0) entry.dependencies = JSON.parse(entry.payload.slice(0, lineEnd)) as Dependency[]
    entry.payload = entry.payload.slice(lineEnd + 1)
    return entry.dependencies.every(isDependency) ? entry : undefined
  } catch {
    return undefined
  }
}

export function formatBody(dependencies: readonly Dependency[], payload: string): string {
  return `${dependencies.length === 0 ? '' : JSON.stringify(dependencies)}\n${payload}`
}

export const hasEnded = (entry: Entry, now: number) => now >= entry.storedAt + entry.freshMs + entry.staleMs

export function carriesTags({ dependencies }: Entry, tags: readonly Tag[]): boolean {
  return tags.every(([tag]) => dependencies.some(([key]) => key === tag))
}

function ttlOf(policy: Policy, payload: string): number {
  return isNullPayload(payload) ? policy.nullTtlMs : policy.ttlMs
}

/** Up to what age the entry is fresh for this reader, whoever stored it. */
export function freshMsFor(entry: Entry, policy: Policy): number {
  return Math.min(entry.freshMs, ttlOf(policy, entry.payload))
}

/** How long until the entry is due to be refreshed ahead: never before half of its life, nor if a write cut that short. */
export function refreshInMs({ entry, ageMs }: { entry: Entry; ageMs: number }, policy: Policy): number {
  return freshMsFor(entry, policy) - ageMs - (entry.isCapped ? 0 : refreshAheadMs(entry, policy))
}

export function refreshAheadMs(entry: Entry, policy: Policy): number {
  const aheadMs = shareOf(policy.refreshAhead, policy.ttlOf ? entry.freshMs : policy.ttlMs)
  return Math.min(aheadMs, freshMsFor(entry, policy) / 2)
}
