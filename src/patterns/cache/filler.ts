import { hasCode } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { Lease } from '../lease/lease.js'
import { Uncacheable, type Codec } from './codec.js'
import { headerOf, type TagVersion } from './entry.js'
import type { Flight, Flights, Outcome } from './flights.js'
import type { Loader } from './loaders.js'
import type { LocalTier } from './local-tier.js'
import type { Policy } from './policy.js'
import { FILL_LEASE_MS, type ClaimTerms, type Sighting, type Store } from './store.js'

/** One caller's need for one key. */
export interface Read {
  readonly key: string
  readonly policy: Policy
  readonly loader: Loader
  /** For `cache.refresh`, which must not resolve while the old entry stands. */
  readonly mustReplace?: boolean
}

export interface FillerParts {
  readonly client: Client
  readonly store: Store
  readonly codec: Codec
  readonly flights: Flights
  readonly local: LocalTier
}

/** Messages can be lost, so a waiter also looks by itself this often. */
const LONGEST_SLEEP_MS = 1000
/** A key that is written faster than it loads is never filled, so a reader stops queuing after this many rounds. */
const MOST_ROUNDS_LOST = 3
const NOBODY = 0

export const isNull = (value: unknown) => value === null || value === undefined

/** Gets a missing value: from another process's fill, or from the loader under a lease. */
export class Filler {
  constructor(private readonly parts: FillerParts) {}

  /** The loader's failure is an outcome. It rejects only for a wrong setting or a closed instance. */
  async fetch(read: Read, flight: Flight, overtake: string): Promise<Outcome> {
    try {
      return await this.claimOrWait(read, flight, overtake)
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error
      flight.since = this.parts.client.clock.monotonic()
      return this.load(read, true)
    }
  }

  /** Loads and stores, unless the terms leave that to someone else. Gives undefined then. */
  async reload(read: Read, terms: ClaimTerms): Promise<Outcome | undefined> {
    const { client, store } = this.parts
    const id = client.nextId()
    const sentAt = client.clock.monotonic()
    const [verdict] = await store.claim(read.key, id, terms)
    return verdict === 'lease' ? this.loadUnderLease(read, id, sentAt) : undefined
  }

  /** Loads without storing. */
  async load({ key, policy, loader }: Read, isCapped: boolean): Promise<Outcome> {
    const { flights } = this.parts
    let loadedAfter: number | undefined
    const onStart = () => (loadedAfter = flights.lastTicket)
    try {
      const value = await loader.load(key, { isCapped, waitMs: policy.waitMs, onStart })
      return {
        loadedAfter: loadedAfter!,
        vouchedUpTo: NOBODY,
        tags: [],
        isCapped,
        value,
        payload: this.encode(key, value),
      }
    } catch (error) {
      return {
        loadedAfter: loadedAfter ?? flights.lastTicket,
        vouchedUpTo: NOBODY,
        tags: [],
        failure: { error },
      }
    }
  }

  private async claimOrWait(read: Read, flight: Flight, overtake: string): Promise<Outcome> {
    const { client, store, flights } = this.parts
    const { clock, lifecycle } = client
    const { key, policy, loader } = read
    const id = client.nextId()
    const terms = { rejectedHeader: '', leastFreshMs: 0, overtake }
    const closing = lifecycle.isInsideRunningWork() ? undefined : lifecycle.closing
    const waiter = client.inbox.open(id)
    const turnTo = (leaseId: string) => Object.assign(flight, { leaseId, since: clock.monotonic() })
    try {
      for (let roundsLost = 0; ;) {
        const vouchedUpTo = flights.lastTicket
        const sentAt = clock.monotonic()
        const reply = await store.claim(key, id, terms)
        if (reply[0] === 'lease' || reply[0] === 'writing') {
          turnTo(id)
          return await (reply[0] === 'lease' ? this.loadUnderLease(read, id, sentAt) : this.load(read, false))
        }
        if (reply[0] === 'hit') {
          const outcome = this.outcomeOf(await store.verify(reply[1], reply[2], policy), vouchedUpTo)
          if (outcome) return outcome
          // A header that cannot even be sent back as it was would be offered again and again.
          if (terms.rejectedHeader === headerOf(reply[1])) terms.overtake = 'replace'
          terms.rejectedHeader = headerOf(reply[1])
          continue
        }

        const [, holder, remainingMs] = reply
        loader.standAside?.(key)
        if (holder !== flight.leaseId) {
          turnTo(holder)
          if (++roundsLost >= MOST_ROUNDS_LOST) terms.overtake = 'anyone'
        }
        const patienceMs = () => flight.since + policy.waitMs - clock.monotonic()
        await waiter.next(Math.min(remainingMs + 1, LONGEST_SLEEP_MS, patienceMs()), closing)
        closing?.throwIfAborted()
        if (patienceMs() <= 0 && terms.overtake !== 'anyone') {
          terms.overtake = holder
          flight.since = clock.monotonic()
        }
      }
    } finally {
      waiter.close()
    }
  }

  private outcomeOf(sighting: Sighting | undefined, vouchedUpTo: number): Outcome | undefined {
    if (sighting === undefined) return undefined
    const { tags, payload } = sighting.entry
    const decoded = this.parts.codec.tryDecode(payload)
    return decoded && { loadedAfter: NOBODY, vouchedUpTo, tags, payload, value: decoded.value }
  }

  private async loadUnderLease(read: Read, id: string, sentAt: number): Promise<Outcome> {
    const { client, store } = this.parts
    const { key, policy } = read
    const renew = () => store.renew(key, id)
    const lease = new Lease(client, { subject: 'a fill lease', ttlMs: FILL_LEASE_MS, sentAt, renew })
    const activity = { abort: () => lease.end() }
    client.lifecycle.begin(activity)
    let stored: Outcome | undefined
    try {
      const tags = await store.pinTags(policy)
      // A tag is being written. Nothing will be stored, so no other process should wait for this load.
      if (tags === undefined) void store.giveUp(key, id)
      const loaded = await this.load(read, false)
      lease.end()
      if (tags !== undefined) stored = await this.fill(read, id, loaded, tags)
      return stored ?? loaded
    } finally {
      lease.end()
      if (stored === undefined) void client.lifecycle.track(store.giveUp(key, id))
      client.lifecycle.end(activity)
    }
  }

  /** Gives the outcome with Redis's word for it, or undefined if nothing was stored. */
  private async fill(
    read: Read,
    id: string,
    loaded: Outcome,
    tags: TagVersion[],
  ): Promise<Outcome | undefined> {
    const { client, store, flights, local } = this.parts
    const { key, policy } = read
    const { payload } = loaded
    const fullTtlMs = isNull(loaded.value) ? policy.nullTtlMs : policy.ttlMs
    if (payload === undefined || fullTtlMs === 0) {
      if (read.mustReplace && !loaded.failure) await store.discard(key)
      return undefined
    }
    const ttlMs = Math.ceil(fullTtlMs * (1 - policy.jitter * client.random.fraction()))

    const vouchedUpTo = flights.lastTicket
    const sent = policy.localMs > 0 ? local.now() : undefined
    try {
      const [freshForMs, tagsLastMs] = await Promise.all([
        store.fill(key, id, { ttlMs, staleMs: policy.staleMs, tags, payload }),
        store.tagsLast(tags, true),
      ])
      if (freshForMs === 0 || tagsLastMs === undefined) {
        client.events.emit('cache:fill-refused', { key })
        return undefined
      }
      if (sent)
        local.keep(key, { payload, tags }, Math.min(freshForMs - policy.refreshAheadMs, tagsLastMs), sent)
      return { ...loaded, vouchedUpTo, tags }
    } catch (error) {
      if (read.mustReplace) throw error
      // The caller has its value, and only the saving is lost. A wrong setting must still come to light.
      if (hasCode(error, 'MISCONFIGURED')) client.events.warn('HOLDFAST_FILL_FAILED', error.message)
      return undefined
    }
  }

  private encode(key: string, value: unknown): string | undefined {
    try {
      return this.parts.codec.encode(value)
    } catch (error) {
      if (!(error instanceof Uncacheable)) throw error
      const message = `${JSON.stringify(key)} was not cached: ${error.message}`
      this.parts.client.events.warn('HOLDFAST_UNCACHEABLE', message, error.kind)
      return undefined
    }
  }
}
