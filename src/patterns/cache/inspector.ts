import type { Client } from '../../client/client.js'
import { fields, flag, integer, text, tuple } from '../../client/replies.js'
import { literal } from '../../client/scan.js'
import { defineScript } from '../../client/script.js'
import { NO_ROW, type Codec } from './codec.js'
import {
  entryKeyOf,
  entryNameOf,
  entryPattern,
  hasEnded,
  parseEntry,
  stateKeyOf,
  versionsKeyOf,
  writtenKeyOf,
  type Dependency,
  type Entry,
} from './entry.js'
import { HEARTBEAT } from './heartbeat.js'
import inspectLua from './lua/inspect.lua'
import type { Store } from './store.js'
import { tagKeyOf } from './tags.js'
import type { Writer } from './writer.js'

const INSPECT = defineScript(inspectLua, tuple(integer, text, fields, flag), { isRepeatable: true })
const LEASE = /^L (\S+) (\S+) (\d+) \d+\n/

/**
 * - `absent`: never stored, or since ended by a write, expiry or eviction. Redis keeps nothing that tells which.
 * - `loading`, `writing`: absent, while a load or a write runs.
 * - `expired`: kept only for `staleIfError`.
 * - `invalidated`: by a write of the key. Only an entry with a `version` stays in Redis after that.
 * - `tag-ended`, `inner-ended`: see `tags` and `inner` for which.
 * - `forgotten`: stored before Redis may have lost writes.
 * - `foreign`: the key holds something that is no entry of this release.
 * - `undecodable`: fresh, but damaged, or of a class that `types` lacks in this process.
 */
export type MissReason =
  | 'absent'
  | 'loading'
  | 'writing'
  | 'expired'
  | 'invalidated'
  | 'tag-ended'
  | 'inner-ended'
  | 'forgotten'
  | 'foreign'
  | 'undecodable'

/** A tag of an entry, or an entry that it was built from. */
export interface DependencyState {
  name: string
  version?: string
  status: 'fresh' | 'expired' | 'ended'
}

/** What Redis holds for a key and one version. */
export interface VersionState {
  version: string | undefined
  /** For a read with the options that stored the entry. */
  wouldHit: boolean
  reason?: MissReason
  /** These four are missing if there is no entry. */
  ageMs?: number
  /** Below zero once it has expired. A tag or an inner entry may bring it forward. */
  expiresInMs?: number
  /** How long after that it is kept for `staleIfError`. */
  staleMs?: number
  /** Of the encoded value. */
  bytes?: number
  tags: DependencyState[]
  inner: DependencyState[]
  /** `holder` starts with the id of the instance that loads. `waiting` counts other instances. */
  load?: { holder: string; leaseEndsInMs: number; waiting: number }
  /** Only if it was asked for, and can be decoded. */
  value?: unknown
}

export interface EntryState extends VersionState {
  key: string
  /** Updates that are running. */
  writes: number
  /** What is left of the last write's `delay`. Whatever is loaded now ends then. */
  delayEndsInMs: number
  otherVersions: VersionState[]
}

interface Writes {
  readonly writes: number
  readonly delayEndsInMs: number
}

/** Reads what lua/state.lua describes, and changes nothing. */
export class Inspector {
  constructor(
    private readonly client: Client,
    private readonly store: Store,
    private readonly writer: Writer,
    private readonly codec: Codec,
  ) {}

  async inspect(key: string, version: string | undefined, showsValue: boolean): Promise<EntryState> {
    const [now, plain, state, sharedStamp] = await this.read(entryKeyOf(this.client.keys, key))
    const marks = [...state].filter(([field, mark]) => field.startsWith('mark:') && parseInt(mark) > now)
    const writes = {
      writes: marks.length,
      delayEndsInMs: Math.max(0, Number(state.get('settle') ?? 0) - now),
    }

    // Without their shared stamp, no version can be a hit, and the scan is saved.
    const versions = new Set<string | undefined>(sharedStamp ? await this.findVersions(key) : [])
    if (plain) versions.add(undefined)
    versions.delete(version)
    const [asked, ...otherVersions] = await Promise.all(
      [version, ...versions].map((each) => this.inspectVersion(key, each, writes, showsValue)),
    )
    return { key, ...asked!, ...writes, otherVersions }
  }

  private async findVersions(key: string): Promise<string[]> {
    const { keys } = this.client
    const versions: string[] = []
    for await (const { found } of this.client.scan(entryPattern(keys, literal(key)))) {
      for (const name of found.map((entryKey) => entryNameOf(keys, entryKey)))
        if (name?.key === key && name.version !== undefined) versions.push(name.version)
    }
    return versions.sort()
  }

  private async inspectVersion(
    key: string,
    version: string | undefined,
    { writes }: Writes,
    showsValue: boolean,
  ): Promise<VersionState> {
    const { client, store, codec } = this
    const entryKey = entryKeyOf(client.keys, key, version)
    const [now, text, state] = await this.read(entryKey)
    const result: VersionState = { version, wouldHit: false, tags: [], inner: [] }
    const lease = LEASE.exec(text)
    if (lease && +lease[3]! > now && store.isOfThisEpoch(entryKey, lease[1]!)) {
      const waiting = [...state.keys()].filter((field) => field.startsWith('wait:')).length
      result.load = { holder: lease[2]!, leaseEndsInMs: +lease[3]! - now, waiting }
    }

    const isBeingWritten = writes > 0 || this.writer.isPending(entryKeyOf(client.keys, key))
    const entry = parseEntry(text)
    let reason: MissReason | undefined = isBeingWritten ? 'writing' : undefined
    if (entry === undefined || hasEnded(entry, now)) {
      const isForeign = entry === undefined && text.length > (lease?.[0].length ?? 0)
      return { ...result, reason: reason ?? (result.load ? 'loading' : isForeign ? 'foreign' : 'absent') }
    }

    const fault = await this.describe(entry, now, result)
    const copy = entry.payload === NO_ROW ? { value: null } : codec.tryDecode(entry.payload)
    reason ??= store.isOfThisEpoch(entryKey, entry.stamp) ? fault : 'forgotten'
    if (!copy) reason ??= 'undecodable'
    return { ...result, wouldHit: !reason, ...(reason && { reason }), ...(showsValue && copy) }
  }

  /** Adds the entry's figures and dependencies to `result`, and gives the reason for a miss that they show. */
  private async describe(entry: Entry, now: number, result: VersionState): Promise<MissReason | undefined> {
    const { keys } = this.client
    const lasting = await Promise.all(entry.dependencies.map((dependency) => this.lastMsOf(dependency)))
    const ownMs = entry.storedAt + entry.freshMs - now
    result.ageMs = now - entry.storedAt
    const limits = lasting.filter((_, index) => entry.dependencies[index]![1] !== HEARTBEAT)
    result.expiresInMs = Math.min(ownMs, ...limits.filter(Number.isFinite))
    result.staleMs = entry.staleMs
    result.bytes = Buffer.byteLength(entry.payload.slice(1))

    const tagPrefix = tagKeyOf(keys, '')
    const ended: MissReason[] = []
    for (const [index, [key, , , writtenAs]] of entry.dependencies.entries()) {
      const lastMs = lasting[index]!
      const status = lastMs > 0 ? 'fresh' : lastMs === -Infinity ? 'ended' : 'expired'
      const inner = entryNameOf(keys, writtenAs ?? key)
      if (inner === undefined) result.tags.push({ name: key.slice(tagPrefix.length), status })
      else if (!writtenAs)
        result.inner.push({ name: inner.key, ...(inner.version && { version: inner.version }), status })
      // The stamp that an inner entry's versions share comes after that entry, and speaks for it.
      const versioned = writtenAs
        ? result.inner.filter(({ name, version }) => version && name === inner?.key)
        : []
      if (status !== 'ended') continue
      for (const each of versioned) each.status = status
      ended.push(
        inner === undefined ? 'tag-ended' : writtenAs && !versioned[0] ? 'invalidated' : 'inner-ended',
      )
    }
    return ended[0] ?? (result.expiresInMs <= 0 ? 'expired' : undefined)
  }

  private async lastMsOf(dependency: Dependency): Promise<number> {
    return this.writer.isPending(writtenKeyOf(dependency)) ? -Infinity : await this.store.check([dependency])
  }

  private read(entryKey: string) {
    const { keys } = this.client
    return this.client.query(INSPECT, [entryKey, stateKeyOf(keys, entryKey), versionsKeyOf(keys, entryKey)])
  }
}
