import { hasCode } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { NO_ROW, Uncacheable, type Codec } from './codec.js'
import {
  carriesTags,
  NONE,
  parseHead,
  tagsOfValue,
  type Dependency,
  type Entry,
  type Target,
} from './entry.js'
import type { Load, Loader } from './loaders.js'
import type { LocalTier } from './local-tier.js'
import { shareOf, ttlOfValue } from './policy.js'
import type { Flight, Outcome, SingleFlight } from './single-flight.js'
import type { CachedRead, FillLease, Overtake, Store } from './store.js'
import type { Tag } from './tags.js'
import type { Tally } from './tally.js'
import type { Writer } from './writer.js'

/** One caller's need for one key. */
export interface Read {
  readonly target: Target
  /** It may share any load that starts after this was given out. */
  readonly ticket: number
  readonly loader: Loader
  /** The loads that it is made in. */
  readonly enclosing: readonly Load[]
  /** The entry that answered it, unless its value is not one that Redis holds. */
  source: Entry | undefined
  /** Redis has said whether it is a hit or a miss, or has failed to, and that has been reported. */
  isCounted: boolean
}

export interface CacheDeps {
  readonly client: Client
  readonly store: Store
  readonly writer: Writer
  readonly codec: Codec
  readonly flights: SingleFlight
  readonly local: LocalTier
  readonly tally: Tally
}

type Pinned = readonly Dependency[] | undefined

interface Loaded extends Outcome {
  load?: Load
  /** What the policy makes of the value. */
  ttlMs?: number
  lateTags?: readonly Tag[]
}

/** Messages can be lost, so a waiter also looks by itself this often, and more often where there are none. */
const LONGEST_SLEEP_MS = 1000
const POLL_MS = 50
/** A key that is written faster than it loads is never filled, so a reader stops queuing after this many rounds. */
const MOST_ROUNDS_LOST = 3
/** Ends the id of a refresh ahead. No caller awaits one, so its process may be frozen, and a reader does not wait for it. */
const AHEAD = '.ahead'

/**
 * This caller's own copy of a value. That a key has no row is known only to `cache.many`: a single loader may say so
 * with `null`, `undefined` or an error, and has to be asked.
 */
export function copyFor(
  { loader, target }: Read,
  { client, codec }: CacheDeps,
  payload?: string,
  entry?: Entry,
) {
  if (payload === undefined || (payload === NO_ROW && !loader.isBatch)) return undefined
  const copy = payload === NO_ROW ? { value: null } : codec.tryDecode(payload)
  if (copy && loader.isBatch) copy.value ??= null
  if (!copy || !entry || !target.policy.tagsOf) return copy
  // A read with no `tagsOf` may have stored it, and then it would not end with these.
  return carriesTags(entry, tagsOfValue(client.keys, target.policy, copy.value)) ? copy : undefined
}

/** Gets a missing value: from another process's fill, or from the loader under a lease. */
export class Filler {
  constructor(private readonly deps: CacheDeps) {}

  /**
   * `rejected` is the stamp of an entry that the caller could not use. The loader's failure is an outcome. It rejects
   * only for a wrong setting or a closed instance.
   */
  async fetch(read: Read, flight: Flight, rejected: string): Promise<Outcome> {
    const { client, store, flights, tally } = this.deps
    const { clock, lifecycle, inbox } = client
    const { target, loader } = read
    const id = client.nextId()
    const claimant = store.claimant(target.entryKey, id)
    const waiter = inbox.open(id)
    let overtake: Overtake = flight.holder ? { holder: flight.holder } : 'nobody'
    try {
      for (let roundsLost = 0; ;) {
        const confirmedAfter = flights.lastTicket
        const reply = await store.claim(claimant, rejected, overtake)
        if (reply[0] !== 'entry') tally.miss(read)
        if (reply[0] === 'lease' || reply[0] === 'writing') {
          flight.holder = id
          flight.since = clock.monotonic()
          if (reply[0] === 'writing') return await this.load(read, false)
          const pinned = target.tags.length === 0 ? NONE : await this.pin(target, reply[1])
          return await this.save(target, reply[1], pinned, await this.load(read, false))
        }
        if (reply[0] === 'entry') {
          const outcome = this.serve(read, await store.judge(target, [reply[1], reply[2]]), confirmedAfter)
          if (outcome) return outcome
          const stamp = parseHead(reply[1])?.stamp
          // With no stamp to name it by, it would be offered again and again.
          if (stamp === undefined) overtake = 'replace'
          rejected = stamp ?? ''
          continue
        }

        const [, holder, remainingMs] = reply
        if (holder.endsWith(AHEAD)) {
          overtake = { holder }
          continue
        }
        loader.skipKey?.()
        if (holder !== flight.holder) {
          flight.holder = holder
          flight.since = clock.monotonic()
          if (++roundsLost >= MOST_ROUNDS_LOST) overtake = 'anyone'
        }
        const patienceMs = () => flight.since + target.policy.waitMs - clock.monotonic()
        const closing = lifecycle.isInsideRunningWork() ? undefined : lifecycle.closing
        await waiter.next(
          Math.min(remainingMs + 1, inbox.isDeaf ? POLL_MS : LONGEST_SLEEP_MS, patienceMs()),
          closing,
        )
        closing?.throwIfAborted()
        if (patienceMs() <= 0 && overtake !== 'anyone') {
          overtake = { holder }
          flight.since = clock.monotonic()
        }
      }
    } catch (error) {
      if (!read.isCounted) {
        // The read began with this claim, and a Redis that refuses writes may still have its entry.
        const confirmedAfter = flights.lastTicket
        const outcome = this.serve(read, await store.get(target).catch(() => undefined), confirmedAfter)
        if (outcome) return outcome
      }
      if (!hasCode(error, 'UNAVAILABLE')) throw error
      flight.since = clock.monotonic()
      return await this.load(read, true)
    } finally {
      waiter.close()
    }
  }

  /** Counts a hit and gives its outcome, or counts a miss if the entry is of no use to this read. */
  private serve(read: Read, stored: CachedRead | undefined, confirmedAfter: number): Outcome | undefined {
    const payload = stored && stored.freshForMs > 0 ? stored.entry.payload : undefined
    const copy = copyFor(read, this.deps, payload, stored?.entry)
    if (!stored || !copy) return void this.deps.tally.miss(read)
    this.deps.tally.hit(read, 'shared')
    return { loadedAfter: 0, confirmedAfter, stored, payload, value: copy.value }
  }

  /** Loads and stores in place of the given entry, or of any. Gives undefined if that is left to someone else. */
  async reload(read: Read, replaced: Entry | 'any'): Promise<Outcome | undefined> {
    const { client, store } = this.deps
    const isForced = replaced === 'any'
    const claimant = store.claimant(read.target.entryKey, client.nextId() + (isForced ? '' : AHEAD))
    const reply = await store.claim(claimant, isForced ? '' : replaced.stamp, isForced ? 'replace' : 'nobody')
    if (reply[0] !== 'lease') return undefined
    const pinned = await this.pin(read.target, reply[1])
    return this.save(read.target, reply[1], pinned, await this.load(read, false), isForced)
  }

  /** Loads without storing. */
  async load({ target, loader }: Read, isInOutage: boolean): Promise<Loaded> {
    const { client, flights } = this.deps
    const loaded: Loaded = { loadedAfter: 0, isInOutage }
    function onStart(load: Load) {
      loaded.loadedAfter = flights.lastTicket
      loaded.load = load
    }
    try {
      const value = await loader.load(target, { isInOutage, onStart })
      const hasNoRow = loader.isBatch && value === undefined
      loaded.value = hasNoRow ? null : value
      loaded.payload = hasNoRow ? NO_ROW : this.encode(target.key, value)
      loaded.ttlMs = ttlOfValue(target.policy, loaded.value)
      loaded.lateTags = tagsOfValue(client.keys, target.policy, loaded.value)
    } catch (error) {
      loaded.failure = { error }
      if (loaded.load === undefined) loaded.loadedAfter = flights.lastTicket
    }
    return loaded
  }

  /** Gives the stamps of the reader's tags before the load, or releases the lease if it must not be stored. */
  private async pin(target: Target, grant: FillLease): Promise<Pinned> {
    const { client, store } = this.deps
    try {
      const pinned = await store.pin(target)
      // Nothing will be stored, so no other process should wait for this load.
      if (pinned === undefined) client.lifecycle.inBackground(store.release(grant))
      return pinned
    } catch (error) {
      await this.release(target, grant)
      throw error
    }
  }

  /**
   * Ends the lease, by a fill if it can. With `mustReplace` it does not resolve while the old entry stands, unless a
   * later load is to replace that.
   */
  private async save(
    target: Target,
    grant: FillLease,
    pinned: Pinned,
    loaded: Loaded,
    mustReplace = false,
  ): Promise<Outcome> {
    const { client, store, writer } = this.deps
    const isReleased = pinned === undefined
    try {
      const { ttlMs, lateTags } = loaded
      if (pinned && ttlMs && lateTags && (lateTags.length > 0 || target.policy.ttlOf)) {
        const more = await store.pinAfterLoad(target, grant, {
          lateTags,
          ttlMs,
          beganAt: loaded.load!.beganAt,
        })
        if (!more) client.events.emit('cache:fill-refused', { key: target.key, name: target.policy.name })
        pinned = more && [...pinned, ...more]
      }
      grant.renewal.delete(grant)
      const wasOffered = pinned !== undefined && (await this.fill(target, grant, loaded, pinned))
      if (mustReplace && !wasOffered && !loaded.failure) await writer.discard(target.entryKey)
    } catch (error) {
      if (mustReplace) throw error
      // The caller has its value, and only the saving is lost. A wrong setting must still come to light.
      if (hasCode(error, 'MISCONFIGURED')) client.events.warn('HOLDFAST_FILL_FAILED', error.message)
    } finally {
      if (!isReleased && loaded.stored === undefined) await this.release(target, grant)
    }
    return loaded
  }

  private async release({ entryKey }: Target, grant: FillLease): Promise<void> {
    const { client, store } = this.deps
    const releasing = store.release(grant)
    // A process may be frozen as soon as its caller has the answer. But an outage must not cost a second timeout.
    if (client.isWell(entryKey)) await releasing
    else client.lifecycle.inBackground(releasing)
  }

  /** Adds Redis's word to the outcome if it stores the value. Gives false for a value that is not to be stored. */
  private async fill(target: Target, grant: FillLease, loaded: Loaded, pinned: readonly Dependency[]) {
    const { client, store, flights, local } = this.deps
    const { key, policy } = target
    const { payload, ttlMs } = loaded
    const load = loaded.load?.withTags(pinned)
    if (loaded.failure || payload === undefined || !ttlMs || load === undefined) return false
    if (load.hasTooManyDependencies) {
      const message = `${JSON.stringify(key)} was not cached: it is built from more than ${load.mostDependencies} entries and tags. Load it from the database, or in parts`
      client.events.warn('HOLDFAST_TOO_MANY_DEPENDENCIES', message)
    }
    const freshMs = Math.ceil(ttlMs - shareOf(policy.jitter, ttlMs) * client.random.fraction())
    if (load.isUnstorable) return false

    const { dependencies } = load
    const confirmedAfter = flights.lastTicket
    const sent = policy.localMs > 0 ? local.now() : undefined
    const staleMs = freshMs === Infinity ? 0 : policy.staleMs
    const filling = store.fill({ lease: grant, freshMs, staleMs, dependencies, payload })
    const [entry, lastMs] =
      dependencies.length === 0
        ? [await filling, Infinity]
        : await Promise.all([filling, store.check(dependencies)])
    if (entry === 'full') return false
    if (entry === 'refused' || lastMs <= 0) {
      client.events.emit('cache:fill-refused', { key, name: policy.name })
      return true
    }
    loaded.stored = { entry, ageMs: 0, freshForMs: Math.min(entry.freshMs, lastMs) }
    loaded.confirmedAfter = confirmedAfter
    if (sent) local.keep(target, loaded.stored, sent)
    return true
  }

  private encode(key: string, value: unknown): string | undefined {
    try {
      return this.deps.codec.encode(value)
    } catch (error) {
      if (!(error instanceof Uncacheable)) throw error
      const message = `${JSON.stringify(key)} was not cached: ${error.message}`
      this.deps.client.events.warn('HOLDFAST_UNCACHEABLE', message, error.kind)
      return undefined
    }
  }
}
