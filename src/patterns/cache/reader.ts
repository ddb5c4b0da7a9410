import { LRUCache } from 'lru-cache'
import { hasCode } from '../../base/errors.js'
import { wait } from '../../base/wait.js'
import type { Guard } from '../bloom/guard.js'
import { carriesTags, refreshAheadMs, refreshInMs, type Entry } from './entry.js'
import { copyFor, Filler, type CacheDeps, type Read } from './filler.js'
import { refuseOwnKey } from './loaders.js'
import type { Outcome } from './single-flight.js'
import type { CachedRead } from './store.js'

/** After a load that nobody waits for, of whatever result, this process starts no other for that key so soon. */
const REFRESH_PAUSE_MS = 1000
const MOST_PAUSED_REFRESHES = 10_000

/** The path of a read: the local tier, Redis, the guard, a shared load, and what to serve if that fails. */
export class Reader {
  private readonly filler: Filler
  private readonly nextRefreshAt = new LRUCache<string, number>({
    maxSize: MOST_PAUSED_REFRESHES,
    sizeCalculation: () => 1,
  })

  constructor(private readonly deps: CacheDeps) {
    this.filler = new Filler(deps)
  }

  read(read: Read, guard: Guard | undefined): Promise<unknown> {
    return !guard && this.claimsAtOnce(read) ? this.miss(read) : this.lookUp(read, guard)
  }

  private async lookUp(read: Read, guard: Guard | undefined): Promise<unknown> {
    const { store, local } = this.deps
    const { target } = read
    const usesLocal = target.policy.localMs > 0
    let hit = usesLocal && local.isInStep ? this.hit(read, local.get(target), 'local') : undefined
    if (hit) return hit.value

    const sent = usesLocal ? local.now() : undefined
    let found: CachedRead | undefined
    try {
      found = await store.get(target)
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error
      hit = usesLocal ? this.hit(read, local.get(target), 'local') : undefined
      if (hit) return hit.value
    }

    hit = found && found.freshForMs > 0 ? this.hit(read, found.entry, 'shared') : undefined
    if (!found || !hit) {
      this.deps.tally.miss(read)
      return await this.miss(read, guard, found)
    }
    if (target.policy.refreshAhead > 0 && refreshInMs(found, target.policy) <= 0)
      this.refreshAhead(read, found.entry)
    else if (sent) local.keep(target, found, sent)
    return hit.value
  }

  /** Loads now, and replaces the entry. Unlike a read, it rejects if Redis is unavailable. */
  async refresh(read: Read): Promise<unknown> {
    if (read.enclosing.length > 0) await refuseOwnKey(read.target, read.enclosing)
    const reloaded = await this.filler
      .reload(read, 'any')
      .finally(() => this.deps.local.changed(read.target.entryKey))
    const outcome = reloaded ?? (await this.filler.load(read, false))
    if (outcome.failure) throw outcome.failure.error
    read.source = outcome.stored?.entry
    return outcome.value
  }

  /**
   * A claim gives the entry if there is one, so in a cold cache a read begins with that, and a miss saves a round trip.
   * Not where a hit needs more than the entry, or where this process is already fetching the key.
   */
  private claimsAtOnce({ target: { entryKey, tags, policy }, enclosing }: Read): boolean {
    if (!this.deps.tally.isCold() || tags.length > 0 || enclosing.length > 0) return false
    const isPlain = policy.localMs === 0 && policy.refreshAhead === 0 && policy.staleMs === 0
    return isPlain && !this.deps.flights.isUnderWay(entryKey)
  }

  private hit(read: Read, entry: Entry | undefined, tier: 'local' | 'shared') {
    const copy = copyFor(read, this.deps, entry?.payload, entry)
    if (copy === undefined) return undefined
    read.source = entry
    this.deps.tally.hit(read, tier)
    return copy
  }

  private async miss(read: Read, guard?: Guard, found?: CachedRead): Promise<unknown> {
    const { client } = this.deps
    const { target } = read
    const { key, policy } = target
    const { name } = policy
    const activity = {}
    client.lifecycle.begin(activity)
    try {
      if (read.enclosing.length > 0) await refuseOwnKey(target, read.enclosing)
      const verdict = guard ? await guard.check() : 'pass'
      if (verdict === 'refuse') {
        client.events.emit('cache:guarded', { key, name })
        return undefined
      }
      const rejected = found?.entry.stamp ?? ''
      const mayServeStale = policy.staleAfterMs !== undefined && found && found.freshForMs > -policy.staleMs
      const { failure, stored, value } = await (verdict === 'audit'
        ? this.filler.load(read, false)
        : mayServeStale
          ? this.shareOrServeStale(read, rejected)
          : this.share(read, rejected))
      if (failure) return await this.degrade(read, failure.error)
      if (stored && carriesTags(stored.entry, target.tags)) read.source = stored.entry
      if (verdict === 'pass') return value
      if (value === null || value === undefined) return undefined
      await guard!.foundRow()
      return value
    } finally {
      client.lifecycle.end(activity)
    }
  }

  /** `awaited` differs from the read's target only in the signal that ends its wait for another's load. */
  private share(read: Read, rejected: string, awaited = read.target): Promise<Outcome> {
    return this.deps.flights.share(awaited, read.ticket, {
      lead: (flight) => this.filler.fetch(read, flight, rejected),
      onFollow: () => read.loader.skipKey?.(),
      adopt: (outcome) => this.copyOf(outcome, read),
    })
  }

  private async shareOrServeStale(
    read: Read,
    rejected: string,
  ): Promise<Pick<Outcome, 'failure' | 'stored' | 'value'>> {
    const { clock, lifecycle } = this.deps.client
    const { target } = read
    const leaving = new AbortController()
    const awaited = { ...target, policy: { ...target.policy, signal: leaving.signal } }
    const loading = lifecycle.track(this.share(read, rejected, awaited))
    const hasEnded = await wait<true>(clock, target.policy.staleAfterMs!, [], (resume) => {
      loading.finally(() => resume(true)).catch(() => {})
    })
    if (hasEnded) return loading
    const stale = await Promise.race([this.findStale(read), loading.then(() => undefined)])
    if (stale === undefined) return loading
    this.noteDegraded(read, 'stale', undefined)
    // Behind a loader that hangs, waits would pile up. But some must stay, to take over from it after `wait`.
    if (!this.mayLoadUnseen(target.entryKey, REFRESH_PAUSE_MS)) leaving.abort()
    lifecycle.inBackground(loading)
    return stale
  }

  /** Another caller's outcome, with a value of this one's own. A value that cannot be copied is loaded again. */
  private copyOf(outcome: Outcome, read: Read): Promise<Outcome> | Outcome {
    if (outcome.failure) return outcome
    const copy = copyFor(read, this.deps, outcome.payload, outcome.stored?.entry)
    return copy ? { ...outcome, value: copy.value } : this.filler.load(read, outcome.isInOutage ?? false)
  }

  /** Reads anew: a write may have ended the entry while the loader ran. */
  private async findStale(read: Read): Promise<{ value: unknown } | undefined> {
    const found = await this.deps.store.get(read.target).catch(() => undefined)
    if (!found || found.freshForMs <= -read.target.policy.staleMs) return undefined
    return copyFor(read, this.deps, found.entry.payload, found.entry)
  }

  private noteDegraded({ target }: Read, served: 'stale' | 'fallback', error: unknown): void {
    this.deps.client.events.emit('cache:degraded', {
      key: target.key,
      name: target.policy.name,
      served,
      error,
    })
  }

  private async degrade(read: Read, error: unknown): Promise<unknown> {
    const { key, policy } = read.target
    const stale = policy.staleMs > 0 ? await this.findStale(read) : undefined
    if (stale) {
      this.noteDegraded(read, 'stale', error)
      return stale.value
    }
    const { fallback } = policy
    if (fallback === undefined) throw error
    this.noteDegraded(read, 'fallback', error)
    if (typeof fallback !== 'function') return this.deps.codec.copy(fallback)
    return (fallback as (error: unknown, key: string) => unknown)(error, key)
  }

  private refreshAhead(read: Read, entry: Entry): void {
    const { entryKey, policy } = read.target
    if (!this.mayLoadUnseen(entryKey, Math.min(REFRESH_PAUSE_MS, refreshAheadMs(entry, policy)))) return
    // Nobody waits for it. A failed load shows in `cache:load`, and the entry lives on.
    this.deps.client.lifecycle.inBackground(this.filler.reload(read, entry))
  }

  /** If so, the answer is no for the next `pauseMs`. */
  private mayLoadUnseen(entryKey: string, pauseMs: number): boolean {
    const { clock, lifecycle } = this.deps.client
    if (clock.monotonic() < (this.nextRefreshAt.get(entryKey) ?? -Infinity) || lifecycle.closing.aborted)
      return false
    this.nextRefreshAt.set(entryKey, clock.monotonic() + pauseMs)
    return true
  }
}
