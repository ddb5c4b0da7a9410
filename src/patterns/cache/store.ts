import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { unavailable } from '../../client/failures.js'
import { list, nullable, text } from '../../client/replies.js'
import { defineCommand, type Argument, type Script } from '../../client/script.js'
import { carriesTags, formatTags, parseEntry, type Entry, type TagVersion } from './entry.js'
import { sendInvalidation, type InvalidationQueue } from './invalidation-queue.js'
import type { Policy } from './policy.js'
import {
  CLAIM,
  FILL,
  GIVE_UP_LEASE,
  PIN_TAG,
  READ_TIMED,
  RENEW_LEASE,
  type ClaimReply,
} from './read-scripts.js'
import { changesChannel, entryKey, tagKey, withState } from './state.js'

/** `pttl` is Redis's (-1 is for ever), and is left out by a plain MGET. */
type Reading = readonly [text: string | null, pttl?: number]

/** An entry that no write had ended when it was read. */
export interface Sighting {
  readonly entry: Entry
  /** Zero or less for one that is kept only for `staleIfError`. Infinity too if the read was not timed. */
  readonly freshForMs: number
  /** How long its tags' versions last. */
  readonly tagsLastMs: number
}

export interface ClaimTerms {
  /** The header of an entry that is of no use to the caller. */
  rejectedHeader: string
  /** An entry that expires sooner counts as missing. */
  leastFreshMs: number
  /** A holder not to wait for, `'anyone'`, or `'replace'` to ignore the entry and end the other leases too. */
  overtake: string
}

/** A dead loader is taken over after this long. */
export const FILL_LEASE_MS = 4000
/** A tag is pinned before the load, so it must last for the load as well as for the entry. */
const LOAD_ALLOWANCE_MS = 60_000
const VERSION_DIGITS = 16
const FOR_EVER = -1

const MGET = defineCommand('mget', list(nullable(text)), { isRepeatable: true })

const toRedis = (ms: number) => (ms === Infinity ? FOR_EVER : ms)
const fromRedis = (pttl = FOR_EVER) => (pttl === FOR_EVER ? Infinity : pttl)
const awaitsInvalidation = () => Promise.reject(unavailable('an invalidation of this key has not landed yet'))

/**
 * The readers' commands. A key whose invalidation is still queued counts as unreachable. That is checked before each
 * send, so a command that does go out runs after the invalidation.
 */
export class Store {
  private readonly plain: Batcher<string, Reading>
  private readonly timed: Batcher<string, Reading>
  private readonly unsentPins = new Map<string, Promise<string | null>>()

  constructor(
    private readonly client: Client,
    private readonly queued: InvalidationQueue,
  ) {
    this.plain = client.batcher(
      (keys) => client.query(MGET, keys).then((texts) => texts.map((text) => [text] as const)),
      { sharesResults: true, isMget: true },
    )
    this.timed = client.batcher<string, Reading>((keys) => client.query(READ_TIMED, keys), {
      sharesResults: true,
    })
  }

  async look(key: string, policy: Policy): Promise<Sighting | undefined> {
    const isTimed = policy.staleMs > 0 || policy.refreshAheadMs > 0 || policy.localMs > 0
    const reading = this.read(entryKey(this.client.keys, key), isTimed)
    if (policy.tags.length > 0) {
      // The reader's tags are nearly always the entry's, so they travel with it.
      const [[text, pttl], known] = await Promise.all([reading, this.readTags(policy.tags, isTimed)])
      return text === null ? undefined : this.verify(text, pttl, policy, known)
    }
    const [text, pttl] = await reading
    return text === null ? undefined : this.verify(text, pttl, policy)
  }

  verify(
    text: string,
    pttl: number | undefined,
    policy: Policy,
    known?: ReadonlyMap<string, Reading>,
  ): Promise<Sighting | undefined> | Sighting | undefined {
    const entry = parseEntry(text)
    if (!entry || !carriesTags(entry.tags, policy.tags)) return undefined
    // Without its remaining time, an entry that is kept past its ttl cannot be told from an expired one.
    if (pttl === undefined && entry.staleMs > 0) return undefined
    const freshForMs = fromRedis(pttl) - entry.staleMs
    if (entry.tags.length === 0) return { entry, freshForMs, tagsLastMs: Infinity }
    return this.tagsLast(entry.tags, pttl !== undefined, known).then((tagsLastMs) =>
      tagsLastMs === undefined ? undefined : { entry, freshForMs, tagsLastMs },
    )
  }

  /** For how long all the versions last, or undefined if one has ended. */
  async tagsLast(
    tags: readonly TagVersion[],
    isTimed: boolean,
    known?: ReadonlyMap<string, Reading>,
  ): Promise<number | undefined> {
    const unknown = tags.map(([name]) => name).filter((name) => !known?.has(name))
    const readings = unknown.length > 0 ? await this.readTags(unknown, isTimed) : undefined
    let lastMs = Infinity
    for (const [name, version] of tags) {
      const [current, pttl] = known?.get(name) ?? readings!.get(name)!
      if (current !== version) return undefined
      lastMs = Math.min(lastMs, fromRedis(pttl))
    }
    return lastMs
  }

  /** The versions to store with a load that is about to begin, or undefined if a tag is being written. */
  async pinTags({ tags, ttlMs, nullTtlMs, staleMs }: Policy): Promise<TagVersion[] | undefined> {
    const lifeMs = toRedis(Math.max(ttlMs, nullTtlMs) + staleMs + LOAD_ALLOWANCE_MS)
    const versions = await Promise.all(tags.map((tag) => this.pin(tag, lifeMs)))
    return versions.includes(null) ? undefined : tags.map((tag, index) => [tag, versions[index]!])
  }

  claim(
    key: string,
    id: string,
    { rejectedHeader, leastFreshMs, overtake }: ClaimTerms,
  ): Promise<ClaimReply> {
    const args = [id, FILL_LEASE_MS, rejectedHeader, leastFreshMs, overtake]
    return this.run(CLAIM, entryKey(this.client.keys, key), args)
  }

  async renew(key: string, id: string): Promise<boolean> {
    return (await this.run(RENEW_LEASE, entryKey(this.client.keys, key), [id, FILL_LEASE_MS])) === 1
  }

  /** Never rejects: a lease that cannot be given up runs out. */
  async giveUp(key: string, id: string): Promise<void> {
    const { keys, inbox } = this.client
    await this.run(GIVE_UP_LEASE, entryKey(keys, key), [id, inbox.channelPrefix]).catch(() => {})
  }

  /** Gives for how long the entry is fresh, or zero if it was refused. */
  async fill(
    key: string,
    id: string,
    entry: { ttlMs: number; staleMs: number; tags: readonly TagVersion[]; payload: string },
  ): Promise<number> {
    const { keys, inbox } = this.client
    const { ttlMs, staleMs, tags, payload } = entry
    const life = [toRedis(ttlMs), ttlMs === Infinity ? 0 : staleMs]
    const args = [id, ...life, formatTags(tags), payload, inbox.channelPrefix, changesChannel(keys)]
    return fromRedis(await this.run(FILL, entryKey(keys, key), args))
  }

  async discard(key: string): Promise<void> {
    await sendInvalidation(this.client, { key: entryKey(this.client.keys, key), delayMs: 0, markId: '' })
  }

  /** The loads of one tick share a pin, or `cache.many` would send one for each key and tag. */
  private pin(tag: string, lifeMs: number): Promise<string | null> {
    const { keys, random } = this.client
    const id = `${lifeMs} ${tag}`
    const pin =
      this.unsentPins.get(id) ??
      new Promise<void>((resolve) => this.client.turn.atEnd(resolve)).then(() => {
        this.unsentPins.delete(id)
        return this.run(PIN_TAG, tagKey(keys, tag), [random.hex(VERSION_DIGITS), lifeMs])
      })
    this.unsentPins.set(id, pin)
    return pin
  }

  private async readTags(names: readonly string[], isTimed: boolean): Promise<Map<string, Reading>> {
    const readings = await Promise.all(
      names.map((name) => this.read(tagKey(this.client.keys, name), isTimed)),
    )
    return new Map(names.map((name, index) => [name, readings[index]!]))
  }

  private read(key: string, isTimed: boolean): Promise<Reading> {
    return this.queued.has(key) ? awaitsInvalidation() : (isTimed ? this.timed : this.plain).add(key, key)
  }

  private run<Reply>(script: Script<Reply>, key: string, args: Argument[]): Promise<Reply> {
    if (this.queued.has(key)) return awaitsInvalidation()
    return this.client.query(script, withState(this.client.keys, key), args)
  }
}
