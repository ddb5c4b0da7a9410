import type { Timer } from '../../base/clock.js'
import type { Engine } from '../engine.js'
import { hz } from '../settings/general.js'
import type { Database } from './database.js'
import type { KeyTable } from './key-table.js'

/** The longest that a cycle keeps clients waiting. */
const SLICE_MS = 5
const REMOVALS_BETWEEN_CLOCK_READS = 64
/** The wall clock may step forward, which a timer does not notice. */
const LONGEST_SLEEP_MS = 60_000

/** Removes an expired key, or else some expired fields of a hash. Gives how many it removed. */
function discardNext(db: Database, now: number): number {
  const { table } = db
  const { deadlines, volatileHashes } = table
  if (deadlines.size > 0 && deadlines.deadlineAt(0) < now) {
    db.discard(deadlines.rowAt(0), 'expired')
    return 1
  }
  if (volatileHashes === undefined || volatileHashes.soonestDeadline >= now) return 0
  return db.discardFields(table.indexOf(volatileHashes.soonestName))
}

/**
 * Removes expired keys and fields that nobody asks for. It sleeps until the next deadline, but runs at most `hz` times
 * a second, unless a cycle ran out of time: then the next follows as soon as clients have had their turn.
 */
export class ActiveExpiry {
  isEnabled = true
  private timer: Timer | undefined
  /** A key that expires before this needs an earlier timer. */
  private coveredFrom = Infinity
  private nextDatabase = 0

  constructor(private readonly engine: Engine) {}

  /** Makes sure that a cycle runs soon after `deadline`. */
  expect(deadline: number): void {
    if (deadline >= this.coveredFrom) return
    const period = 1000 / this.engine.settings.get(hz)
    const delay = Math.min(Math.max(deadline + 1 - this.engine.now, period), LONGEST_SLEEP_MS)
    this.sleep(delay, delay === period ? -Infinity : this.engine.now + delay - period)
  }

  /** As `expect`, for whatever in the table expires first. */
  expectFrom({ deadlines, volatileHashes }: KeyTable): void {
    if (deadlines.size > 0) this.expect(deadlines.deadlineAt(0))
    if (volatileHashes) this.expect(volatileHashes.soonestDeadline)
  }

  /** Looks for the next deadline afresh, after a time in which nothing could be removed. */
  resume(): void {
    for (const { table } of this.engine.keyspace.databases) this.expectFrom(table)
  }

  stop(): void {
    this.timer?.cancel()
    this.coveredFrom = -Infinity
  }

  private sleep(delayMs: number, coveredFrom: number): void {
    this.timer?.cancel()
    this.coveredFrom = coveredFrom
    const wake = () => this.engine.atomically(() => this.cycle())
    this.timer = this.engine.clock.setTimer(delayMs, wake, { keepAlive: false })
  }

  private cycle(): void {
    this.coveredFrom = Infinity
    if (!this.isEnabled || !this.engine.keyspace.mayDiscard) return
    if (this.removeExpired()) return this.resume()
    this.engine.stats.counters.expiryCyclesCutShort++
    this.sleep(0, -Infinity)
  }

  /** Gives whether it removed them all. */
  private removeExpired(): boolean {
    const { clock, effects, keyspace, now } = this.engine
    const stopAt = clock.monotonic() + SLICE_MS
    let sinceClockRead = 0
    for (let left = keyspace.databases.length; left > 0; left--) {
      // Each cycle starts where the last stopped, so that one busy database cannot starve the rest.
      const db = keyspace.databases[this.nextDatabase]!
      this.nextDatabase = (this.nextDatabase + 1) % keyspace.databases.length
      for (let removed; (removed = discardNext(db, now)) > 0;) {
        effects.flush()
        if ((sinceClockRead += removed) < REMOVALS_BETWEEN_CLOCK_READS) continue
        if (clock.monotonic() >= stopAt) return false
        sinceClockRead = 0
      }
    }
    return true
  }
}
