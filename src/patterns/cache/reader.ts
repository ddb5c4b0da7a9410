import { LRUCache } from 'lru-cache'
import { hasCode } from '../../base/errors.js'
import type { Guard } from '../bloom/guard.js'
import { carriesTags, refreshInMs, type Entry } from './entry.js'
import { copyFor, Filler, type CacheDeps, type Read } from './filler.js'
import { refuseOwnKey } from './loaders.js'
import type { Outcome } from './single-flight.js'
import type { CachedRead } from './store.js'

/** After a refresh ahead, of whatever result, this process starts no other for that key so soon. */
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

  async read(read: Read, guard: Guard | undefined): Promise<unknown> {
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
    if (!found || !hit) return await this.miss(read, guard, found?.entry.stamp ?? '')
    if (target.policy.refreshAheadMs > 0 && refreshInMs(found, target.policy) <= 0)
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

  private hit(read: Read, entry: Entry | undefined, tier: 'local' | 'shared') {
    const copy = copyFor(read, this.deps.codec, entry?.payload)
    if (copy === undefined) return undefined
    read.source = entry
    this.deps.client.events.emit('cache:hit', { key: read.target.key, tier })
    return copy
  }

  private async miss(read: Read, guard: Guard | undefined, rejected: string): Promise<unknown> {
    const { client, flights } = this.deps
    const { target, loader } = read
    const { key } = target
    const activity = {}
    client.lifecycle.begin(activity)
    try {
      if (read.enclosing.length > 0) await refuseOwnKey(target, read.enclosing)
      client.events.emit('cache:miss', { key })
      const verdict = guard ? await guard.check() : 'pass'
      if (verdict === 'refuse') {
        client.events.emit('cache:guarded', { key })
        return undefined
      }
      const [shared, isOwn] =
        verdict === 'audit'
          ? [await this.filler.load(read, false), true]
          : await flights.share(
              target,
              (flight) => this.filler.fetch(read, flight, rejected),
              () => loader.skipKey?.(key),
            )
      const { failure, stored, value } = isOwn ? shared : await this.copyOf(shared, read)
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

  /** Another caller's outcome, with a value of this one's own. A value that cannot be copied is loaded again. */
  private copyOf(outcome: Outcome, read: Read): Promise<Outcome> | Outcome {
    if (outcome.failure) return outcome
    const copy = copyFor(read, this.deps.codec, outcome.payload)
    return copy ? { ...outcome, value: copy.value } : this.filler.load(read, outcome.isInOutage ?? false)
  }

  private async degrade(read: Read, error: unknown): Promise<unknown> {
    const { client, store, codec } = this.deps
    const { key, policy } = read.target
    if (policy.staleMs > 0) {
      // Read anew: a write may have ended the entry while the loader ran.
      const found = await store.get(read.target).catch(() => undefined)
      const copy = found && found.freshForMs > -policy.staleMs && copyFor(read, codec, found.entry.payload)
      if (copy) {
        client.events.emit('cache:degraded', { key, served: 'stale', error })
        return copy.value
      }
    }
    const { fallback } = policy
    if (fallback === undefined) throw error
    client.events.emit('cache:degraded', { key, served: 'fallback', error })
    if (typeof fallback !== 'function') return codec.copy(fallback)
    return (fallback as (error: unknown, key: string) => unknown)(error, key)
  }

  private refreshAhead(read: Read, entry: Entry): void {
    const { clock, lifecycle } = this.deps.client
    const { entryKey, policy } = read.target
    if (clock.monotonic() < (this.nextRefreshAt.get(entryKey) ?? -Infinity) || lifecycle.closing.aborted)
      return
    const pauseMs = Math.min(REFRESH_PAUSE_MS, policy.refreshAheadMs, entry.freshMs / 2)
    this.nextRefreshAt.set(entryKey, clock.monotonic() + pauseMs)
    // Nobody waits for it. A failed load shows in `cache:load`, and the entry lives on.
    lifecycle.track(this.filler.reload(read, entry)).catch(() => {})
  }
}
