import { LRUCache } from 'lru-cache'
import { hasCode } from '../../base/errors.js'
import type { Guard } from '../bloom/guard.js'
import { Filler, isNull, type FillerParts, type Read } from './filler.js'
import { Flight, type Outcome } from './flights.js'
import type { LoadRunner } from './loaders.js'
import { entryKey } from './state.js'
import type { Sighting } from './store.js'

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

  constructor(
    private readonly parts: FillerParts,
    private readonly runner: LoadRunner,
  ) {
    this.filler = new Filler(parts)
  }

  async read(read: Read, guard: Guard | undefined): Promise<unknown> {
    const { client, store, codec, local } = this.parts
    const { key, policy } = read
    const usesLocal = policy.localMs > 0
    let copy = usesLocal && local.isInStep ? this.localCopy(read) : undefined
    if (copy) return copy.value

    const sent = usesLocal ? local.now() : undefined
    let sighting: Sighting | undefined
    try {
      sighting = await store.look(key, policy)
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error
      copy = usesLocal ? this.localCopy(read) : undefined
      if (copy) return copy.value
    }

    copy = sighting && sighting.freshForMs > 0 ? codec.tryDecode(sighting.entry.payload) : undefined
    if (!sighting || !copy) return client.lifecycle.track(this.miss(read, guard))

    // An entry that was stored for only a short time would otherwise be due from the start.
    const aheadMs = Math.min(policy.refreshAheadMs, sighting.entry.lifeMs / 2)
    if (sighting.freshForMs <= aheadMs) this.refreshAhead(read, aheadMs)
    else if (sent)
      local.keep(key, sighting.entry, Math.min(sighting.freshForMs - aheadMs, sighting.tagsLastMs), sent)
    client.events.emit('cache:hit', { key, tier: 'shared' })
    return copy.value
  }

  /** Loads now, and replaces the entry. Unlike a read, it rejects if Redis is unavailable. */
  async refresh(read: Read): Promise<unknown> {
    const { client, local } = this.parts
    this.runner.refuseOwnKey(read.key)
    const terms = { rejectedHeader: '', leastFreshMs: 0, overtake: 'replace' }
    const reloaded = await this.filler
      .reload({ ...read, mustReplace: true }, terms)
      .finally(() => local.changed(entryKey(client.keys, read.key)))
    const outcome = reloaded ?? (await this.filler.load(read, false))
    if (outcome.failure) throw outcome.failure.error
    return outcome.value
  }

  private localCopy({ key, policy }: Read): { value: unknown } | undefined {
    const { client, codec, local } = this.parts
    const payload = local.get(key, policy)
    const copy = payload === undefined ? undefined : codec.tryDecode(payload)
    if (copy) client.events.emit('cache:hit', { key, tier: 'local' })
    return copy
  }

  private async miss(read: Read, guard: Guard | undefined): Promise<unknown> {
    const { events } = this.parts.client
    const { key } = read
    this.runner.refuseOwnKey(key)
    events.emit('cache:miss', { key })

    const verdict = guard ? await guard.check() : 'pass'
    if (verdict === 'refuse') {
      events.emit('cache:guarded', { key })
      return undefined
    }
    const outcome = verdict === 'audit' ? await this.filler.load(read, false) : await this.share(read)
    if (outcome.failure) return this.degrade(read, outcome.failure.error)
    if (verdict === 'pass') return outcome.value
    if (isNull(outcome.value)) return undefined
    await guard!.foundRow()
    return outcome.value
  }

  /** Leads a flight, or follows one. The outcome's value is this caller's own. */
  private async share(read: Read): Promise<Outcome> {
    const { client, flights, codec } = this.parts
    const { key, policy, loader } = read
    const ticket = flights.takeTicket()
    let tooSlow: Flight | undefined
    for (;;) {
      policy.signal?.throwIfAborted()
      client.lifecycle.ended.throwIfAborted()
      const current = flights.current(key)
      if (current === undefined || current === tooSlow) {
        return flights.lead(key, (flight) => this.filler.fetch(read, flight, current?.leaseId ?? ''))
      }
      loader.standAside?.(key)
      const turn = await flights.follow(key, ticket, policy)
      if (turn instanceof Flight) tooSlow = turn
      else if (turn !== 'again') {
        if (turn.failure) return turn
        const copy = turn.payload === undefined ? undefined : codec.tryDecode(turn.payload)
        // A value that cannot be copied cannot be shared.
        return copy ? { ...turn, value: copy.value } : this.filler.load(read, turn.isCapped ?? false)
      }
    }
  }

  private async degrade({ key, policy }: Read, error: unknown): Promise<unknown> {
    const { client, store, codec } = this.parts
    if (policy.staleMs > 0) {
      // Read anew: a write may have ended the entry while the loader ran.
      const sighting = await store.look(key, policy).catch(() => undefined)
      const copy =
        sighting && sighting.freshForMs > -policy.staleMs && codec.tryDecode(sighting.entry.payload)
      if (copy) {
        client.events.emit('cache:degraded', { key, served: 'stale', error })
        return copy.value
      }
    }
    if (policy.fallback === undefined) throw error
    client.events.emit('cache:degraded', { key, served: 'fallback', error })
    return policy.fallback(error, key)
  }

  private refreshAhead(read: Read, aheadMs: number): void {
    const { clock, lifecycle } = this.parts.client
    if (clock.monotonic() < (this.nextRefreshAt.get(read.key) ?? -Infinity) || lifecycle.closing.aborted)
      return
    this.nextRefreshAt.set(read.key, clock.monotonic() + Math.min(REFRESH_PAUSE_MS, aheadMs))
    const reloading = this.filler.reload(read, { rejectedHeader: '', leastFreshMs: aheadMs, overtake: '' })
    // Nobody waits for it. A failed load shows in `cache:load`, and the entry lives on.
    lifecycle.track(reloading).catch(() => {})
  }
}
