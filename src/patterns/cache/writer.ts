import { HoldfastError } from '../../base/errors.js'
import { runInFrame } from '../../client/call-chain.js'
import type { Client } from '../../client/client.js'
import { retry } from '../../client/retry.js'
import { Lease } from '../lease/lease.js'
import {
  QUEUE_CAPACITY,
  sendInvalidation,
  SLICE_SIZE,
  type Invalidation,
  type InvalidationQueue,
} from './invalidation-queue.js'
import type { LocalTier } from './local-tier.js'
import { withState } from './state.js'
import { RENEW_MARK } from './write-scripts.js'

/** For this long after a writer dies, its keys are read from the database. */
const MARK_MS = 10_000

export interface WriteTerms {
  delayMs: number
  /** Whether to run the write although its keys could not be marked. */
  writesWhenUnavailable: boolean
}

interface Unsent {
  invalidations: Invalidation[]
  error: HoldfastError
}

/** The state of one `update`. */
class Write {
  readonly invalidations = new Map<string, Invalidation>()
  readonly leases: Lease[] = []
  readonly touches: Promise<void>[] = []
  hasUnmarkedKeys = false
  isOver = false

  constructor(
    readonly id: string,
    readonly terms: WriteTerms,
  ) {}

  /** The timeout of `close` has passed. The marks stay until they run out. */
  abort(): void {
    for (const lease of this.leases) lease.lose('the instance was closed')
  }
}

/** `invalidate` and `update`. Keys here are Redis keys, of entries and tags alike. */
export class Writer {
  constructor(
    private readonly client: Client,
    private readonly queue: InvalidationQueue,
    private readonly local: LocalTier,
  ) {}

  async invalidate(keys: readonly string[], delayMs: number): Promise<void> {
    const unsent = await this.send(keys.map((key) => ({ key, delayMs, markId: '' })))
    if (unsent === undefined) return
    this.requireRoom(unsent, 'These were dropped, so their keys may be stale until they expire')
    for (const invalidation of unsent.invalidations) this.queue.add(invalidation)
    throw unsent.error
  }

  async update<T>(
    keys: readonly string[],
    work: (touch: (keys: readonly string[]) => Promise<void>) => T | PromiseLike<T>,
    terms: WriteTerms,
  ): Promise<T> {
    const { lifecycle } = this.client
    const write = new Write(this.client.nextId(), terms)
    lifecycle.begin(write)
    try {
      await this.mark(write, keys).catch((error: unknown) => {
        this.withdraw(write)
        throw error
      })
      let result: T
      try {
        result = await runInFrame(lifecycle, write, () => work((more) => this.touch(write, more)))
      } catch (error) {
        // It may have committed before it threw.
        await this.finish(write)
        throw error
      }
      const cause = await this.finish(write)
      if (cause === undefined || terms.writesWhenUnavailable) return result
      const message = `The write ran, but its keys may be stale until their invalidation lands. ${cause.message}`
      throw new HoldfastError('INVALIDATION_PENDING', message, { result, cause })
    } finally {
      lifecycle.end(write)
    }
  }

  private touch(write: Write, keys: readonly string[]): Promise<void> {
    if (write.isOver)
      return Promise.reject(new HoldfastError('BAD_ARGUMENT', 'touch was called after its write had ended'))
    const marking = this.mark(write, keys)
    write.touches.push(marking)
    return marking
  }

  private async mark(write: Write, keys: readonly string[]): Promise<void> {
    const { id: markId, terms } = write
    const marks = keys.map((key) => ({ key, delayMs: terms.delayMs, markId }))
    for (const mark of marks) write.invalidations.set(mark.key, mark)
    const sentAt = this.client.clock.monotonic()
    const unsent = await this.send(marks, MARK_MS)
    // A mark that came after the write had ended did not cover it.
    if (unsent !== undefined || write.isOver) write.hasUnmarkedKeys = true
    if (unsent === undefined) {
      const renew = () => this.renew(keys, markId)
      write.leases.push(new Lease(this.client, { subject: 'a write mark', ttlMs: MARK_MS, sentAt, renew }))
      return
    }
    if (!terms.writesWhenUnavailable || unsent.error.code !== 'UNAVAILABLE') throw unsent.error
    this.requireRoom(unsent, 'The write was refused')
  }

  private async renew(keys: readonly string[], markId: string): Promise<boolean> {
    for (let start = 0; start < keys.length; start += SLICE_SIZE) {
      const renewals = keys
        .slice(start, start + SLICE_SIZE)
        .map((key) =>
          this.client.write(RENEW_MARK, withState(this.client.keys, key), [markId, MARK_MS], true),
        )
      if ((await Promise.all(renewals)).includes(0)) return false
    }
    return true
  }

  /** Takes back the marks of a write that never ran. One that stays only keeps its key uncached until it runs out. */
  private withdraw(write: Write): void {
    void this.client.lifecycle.track(this.send([...write.invalidations.values()]))
  }

  /** Ends the marks. Gives an error if a reader may now find an old value. */
  private async finish(write: Write): Promise<HoldfastError | undefined> {
    write.isOver = true
    const wasCovered = write.leases.every((lease) => lease.loss === undefined)
    await Promise.allSettled(write.touches)
    for (const lease of write.leases) lease.end()

    const unsent = await this.send([...write.invalidations.values()])
    // The write has happened, so these are queued even past the capacity.
    for (const invalidation of unsent?.invalidations ?? []) this.queue.add(invalidation)
    return wasCovered && !write.hasUnmarkedKeys ? undefined : unsent?.error
  }

  private requireRoom({ invalidations, error }: Unsent, consequence: string): void {
    if (this.queue.hasRoomFor(invalidations.map(({ key }) => key))) return
    const message = `No more than ${QUEUE_CAPACITY} invalidations can wait for Redis. ${consequence}`
    throw new HoldfastError('OVERLOADED', message, { cause: error })
  }

  /** Tries for `timeout`, and gives those that did not land. */
  private async send(invalidations: Invalidation[], markMs = 0): Promise<Unsent | undefined> {
    const { clock, timeoutMs } = this.client
    const failed: Invalidation[] = []
    let error: HoldfastError | undefined
    for (let start = 0; start < invalidations.length; start += SLICE_SIZE) {
      const slice = invalidations.slice(start, start + SLICE_SIZE)
      const until = clock.monotonic() + timeoutMs
      const failedBefore = failed.length
      await Promise.all(
        slice.map((invalidation) =>
          retry(this.client, () => sendInvalidation(this.client, invalidation, markMs), { until }).catch(
            (reason: HoldfastError) => {
              error = reason
              failed.push(invalidation)
            },
          ),
        ),
      )
      if (failed.length - failedBefore < slice.length) continue
      // Nothing is getting through, and each further slice would cost another timeout.
      for (const invalidation of invalidations.slice(start + SLICE_SIZE)) failed.push(invalidation)
      break
    }
    for (const { key } of invalidations) this.local.changed(key)
    return error && { invalidations: failed, error }
  }
}
