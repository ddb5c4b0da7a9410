import { sleep } from '../../base/clock.js'
import type { Client } from '../../client/client.js'
import { backoffMs } from '../../client/retry.js'
import { changesChannel, withState } from './state.js'
import { INVALIDATE } from './write-scripts.js'

export interface Invalidation {
  /** The Redis key of an entry or of a tag. */
  readonly key: string
  readonly delayMs: number
  /** The write that begins or ends with this. Empty for a plain invalidation. */
  readonly markId: string
}

export const QUEUE_CAPACITY = 10_000
/** So many are out at a time, so that each is answered well within its deadline. */
export const SLICE_SIZE = 256

export function sendInvalidation(
  client: Client,
  { key, delayMs, markId }: Invalidation,
  markMs = 0,
): Promise<void> {
  const args = [markId, markMs, delayMs, client.inbox.channelPrefix, changesChannel(client.keys)]
  return client.write(INVALIDATE, withState(client.keys, key), args, true)
}

/** Invalidations that have not landed. They are sent again until they do, or until `close` gives up. */
export class InvalidationQueue {
  private readonly queued = new Map<string, Invalidation>()
  private readonly givingUp = new AbortController()
  private isSending = false

  constructor(private readonly client: Client) {}

  has(key: string): boolean {
    return this.queued.size > 0 && this.queued.has(key)
  }

  hasRoomFor(keys: readonly string[]): boolean {
    return this.queued.size + keys.filter((key) => !this.queued.has(key)).length <= QUEUE_CAPACITY
  }

  add(invalidation: Invalidation): void {
    const { key } = invalidation
    const earlier = this.queued.get(key)
    // Where two marks are to end, the older is left to run out.
    const markId = invalidation.markId || (earlier?.markId ?? '')
    this.queued.set(key, { key, markId, delayMs: Math.max(invalidation.delayMs, earlier?.delayMs ?? 0) })
    if (!this.isSending) void this.sendAll()
  }

  abort(): void {
    this.givingUp.abort()
    const message = `Closed with ${this.queued.size} invalidations unsent: those keys may be stale until they expire`
    this.client.events.warn('HOLDFAST_INVALIDATIONS_LOST', message)
  }

  private async sendAll(): Promise<void> {
    const { clock, random, lifecycle } = this.client
    const { signal } = this.givingUp
    this.isSending = true
    lifecycle.begin(this)
    for (let failures = 1; this.queued.size > 0 && !signal.aborted && !lifecycle.hasEnded;) {
      if (failures > 0) await sleep(clock, backoffMs(random, failures), signal).catch(() => {})
      const slice = [...this.queued.values()].slice(0, SLICE_SIZE)
      const landed = await Promise.all(slice.map((invalidation) => this.send(invalidation)))
      failures = landed.includes(true) ? 0 : failures + 1
    }
    this.isSending = false
    lifecycle.end(this)
  }

  private async send(invalidation: Invalidation): Promise<boolean> {
    const hasLanded = await sendInvalidation(this.client, invalidation).then(
      () => true,
      () => false,
    )
    // One that was queued meanwhile stands for a later write.
    if (this.queued.get(invalidation.key) !== invalidation) return hasLanded
    this.queued.delete(invalidation.key)
    // To the back, so that a dead shard does not hold up the others.
    if (!hasLanded) this.queued.set(invalidation.key, invalidation)
    return hasLanded
  }
}
