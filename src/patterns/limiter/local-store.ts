// lua/state.lua and lua/decide.lua, for a process. The reasons are given there.
import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.js'
import type { Readings } from './decision.js'
import { Bucket, Window, type Meter } from './meter.js'
import type { Operation } from './operation.js'
import { isWindow, type ResolvedRule } from './rule.js'
import { CLAIM_TICKET, NO_TICKET } from './script.js'

/** Over all of an instance's limiters. The key that was used least recently is forgotten. */
export const MOST_KEYS = 10_000
const MOST_METERS = 16

export const SLACK_MS = 5
export const ASK_INTERVAL_MS = 2000
const GRACE_MS = 500

interface Claim {
  readonly cost: number
  readonly id: number
  readonly since: number
  readonly lapsesAt: number
}

/** A copy of a key's state, on which one operation is carried out. Times are microseconds. */
class KeyState {
  serial: number
  blockedUntil: number
  claim: Claim | undefined
  meters: Meter[]
  isChanged = false

  constructor(
    stored: KeyState | undefined,
    private readonly now: number,
    /** Added to a time, gives Unix time. */
    private readonly unixOffset: number,
    private readonly exactEntries: number,
  ) {
    this.serial = stored?.serial ?? now
    this.blockedUntil = stored?.blockedUntil ?? -Infinity
    this.claim = stored?.claim && stored.claim.lapsesAt > now ? stored.claim : undefined
    this.meters = stored?.meters.map((meter) => meter.copy()) ?? []
  }

  decide(operation: Operation): Readings {
    const { now } = this
    const { action, counted: rules, cost } = operation
    const meters = this.metersFor(rules)
    const earliest = action === 'wait' ? now - SLACK_MS * 1000 : now
    for (const meter of meters) meter.advance(earliest)
    if (!operation.isQuestion) return this.giveBack(meters, operation)

    const aside = this.setAside(operation)
    const excesses = rules.map(
      ({ algorithm, capacity }, index) =>
        meters[index]!.used + (algorithm === 'leaky-bucket' ? 1 : cost) - capacity,
    )
    const readyAt = meters.map((meter, index) => meter.freedAt(excesses[index]! + aside))
    const slot = Math.max(this.blockedUntil, ...readyAt)
    const blockMs = Math.max(...rules.map((rule, index) => (excesses[index]! > 0 ? rule.blockMs : 0)))

    if (slot <= now && action !== 'peek') {
      this.charge(meters, operation, slot > earliest ? slot : now)
    } else if (action === 'take' && blockMs > 0 && this.blockedUntil <= now) {
      this.blockFor(blockMs)
    }

    const isBlocked = this.blockedUntil > now
    const msUntil = (time: number) => Math.ceil((Math.max(now, this.blockedUntil, time) - now) / 1000)
    const readings = meters.flatMap((meter, index) => {
      const left = rules[index]!.capacity - meter.used - aside
      const refills = (!isBlocked || left <= 0) && meter.used + aside > 0
      const refillsAt = refills ? meter.freedAt(Math.max(0, -left) + 1) : now
      return [
        isBlocked ? 0 : Math.max(0, left),
        ...[readyAt[index]!, refillsAt, meter.freedAt(meter.used)].map(msUntil),
      ]
    })
    if (action === 'wait') readings.push(this.updateClaim(operation, slot, aside))
    return readings
  }

  blockFor(durationMs: number): void {
    this.blockedUntil = this.now + durationMs * 1000
    this.isChanged = true
  }

  get isIdle(): boolean {
    const isEmpty = (meter: Meter) => meter.freedAt(meter.used) <= this.now
    return this.blockedUntil <= this.now && this.claim === undefined && this.meters.every(isEmpty)
  }

  private metersFor(rules: readonly ResolvedRule[]): Meter[] {
    const known = [...this.meters]
    return rules.map((rule) => {
      const meter =
        known.find(({ tag, per }) => tag === rule.tag && per === rule.perMs * 1000) ??
        this.addMeter(rule, known)
      meter.limit = Math.max(meter.limit, rule.limit)
      return meter
    })
  }

  private addMeter(rule: ResolvedRule, known: readonly Meter[]): Meter {
    const ratioOf = ({ per }: Meter) => Math.max(per / (rule.perMs * 1000), (rule.perMs * 1000) / per)
    const [nearest] = known.toSorted((one, other) => ratioOf(one) - ratioOf(other))
    const source = nearest && nearest.freedAt(nearest.used) > this.now ? nearest : undefined
    const at = source?.at ?? this.now
    const meter = isWindow(rule) ? new Window(rule, at, this.exactEntries) : new Bucket(rule, at)
    if (source) meter.charge(Math.min(source.used, rule.capacity), this.boundariesOf(rule))
    this.meters.push(meter)
    return meter
  }

  private boundariesOf({ calendar }: ResolvedRule): number[] {
    const boundaries = calendar?.boundariesAround((this.now + this.unixOffset) / 1000) ?? []
    return boundaries.map((boundary) => boundary * 1000 - this.unixOffset)
  }

  private setAside({ waiter }: Operation): number {
    const { claim } = this
    if (claim === undefined) return 0
    return waiter && (waiter.id === claim.id || this.now - waiter.waitedMs * 1000 < claim.since)
      ? 0
      : claim.cost
  }

  private charge(meters: Meter[], { counted, cost }: Operation, time: number): void {
    this.serial++
    this.isChanged = true
    counted.forEach((rule, index) => {
      const meter = meters[index]!
      meter.advance(time)
      meter.limit = rule.limit
      meter.charge(cost, this.boundariesOf(rule))
    })
  }

  private giveBack(meters: Meter[], { action, waiter, cost, ageMs }: Operation): Readings {
    if (waiter) this.dropClaim(waiter.id)
    if (action === 'revoke') this.blockedUntil = -Infinity
    if (waiter === undefined || waiter.ticket === this.serial) {
      this.serial += waiter ? -1 : 1
      this.isChanged = true
      for (const meter of meters) meter.discharge(cost, ageMs > 0 ? this.now - ageMs * 1000 : Infinity)
    }
    return [Math.ceil(Math.max(0, this.blockedUntil - this.now) / 1000)]
  }

  private dropClaim(id: number): void {
    if (this.claim?.id !== id) return
    this.claim = undefined
    this.isChanged = true
  }

  private updateClaim({ waiter, cost }: Operation, slot: number, aside: number): number {
    const { now } = this
    const { id, waitedMs, maxWaitMs } = waiter!
    this.dropClaim(id)
    if (slot <= now) return this.serial
    if (aside > 0 || slot - now > maxWaitMs * 1000) return NO_TICKET
    const lapsesAt = Math.min(slot, now + ASK_INTERVAL_MS * 1000) + GRACE_MS * 1000
    this.claim = { cost, id, since: now - waitedMs * 1000, lapsesAt }
    this.isChanged = true
    return CLAIM_TICKET
  }
}

/** Keeps counts in this process, and answers as the script does. */
export class LocalStore {
  private states: LRUCache<string, KeyState> | undefined

  /** `clock.now` serves calendars alone. A window is exact for `exactEntries` charges. */
  constructor(
    private readonly clock: Pick<Clock, 'now' | 'monotonic'>,
    private readonly exactEntries: number,
  ) {}

  apply(key: string, operation: Operation): Readings {
    if (operation.action === 'reset') {
      this.forget(key)
      return [0]
    }
    const state = this.open(key)
    const readings = state.decide(operation.effective)
    if (state.meters.length > MOST_METERS)
      state.meters.sort((one, other) => other.at - one.at).splice(MOST_METERS)
    this.save(key, state)
    return readings
  }

  /** Takes over a block that Redis reported, or with 0 its end. */
  block(key: string, durationMs: number): void {
    if (durationMs === 0 && !this.states?.has(key)) return
    const state = this.open(key)
    state.blockFor(durationMs)
    this.save(key, state)
  }

  forget(key: string): void {
    this.states?.delete(key)
  }

  private open(key: string): KeyState {
    const now = Math.round(this.clock.monotonic() * 1000)
    const unixOffset = Math.round(this.clock.now() * 1000) - now
    return new KeyState(this.states?.get(key), now, unixOffset, this.exactEntries)
  }

  private save(key: string, state: KeyState): void {
    if (!state.isChanged) return
    // Made at first use, since it allocates all its slots at once.
    this.states ??= new LRUCache({ max: MOST_KEYS })
    if (state.isIdle) this.states.delete(key)
    else this.states.set(key, state)
  }
}
