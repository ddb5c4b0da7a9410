import { sleep } from '../base/clock.js'
import type { Client } from './client.js'
import { backoffMs, retry } from './retry.js'

export interface RetryQueueOptions<Job> {
  /** Resolves when the job is done with. It is sent again after any rejection. */
  send(job: Job): Promise<unknown>
  /** Whether `close` and the end of the process wait for the job. */
  isAwaited(job: Job): boolean
  /** The timeout of `close` has passed with so many awaited jobs unsent. */
  onAbandoned?(count: number): void
}

/** So many are tried at a time, so that a long outage costs little. */
const SLICE_SIZE = 256

/** Writes that have not landed, one for each key. They are sent again in the background until they do. */
export class RetryQueue<Key, Job> {
  private readonly jobs = new Map<Key, Job>()
  private awaited = 0
  private isDraining = false
  private onAwaitedOver: (() => void) | undefined

  constructor(
    private readonly client: Pick<Client, 'clock' | 'random' | 'lifecycle'>,
    private readonly options: RetryQueueOptions<Job>,
  ) {}

  get size(): number {
    return this.jobs.size
  }

  get(key: Key): Job | undefined {
    return this.jobs.size === 0 ? undefined : this.jobs.get(key)
  }

  /** Takes the place of the key's earlier job. */
  set(key: Key, job: Job): void {
    if (this.options.isAwaited(job) && this.awaited++ === 0) {
      this.client.lifecycle.begin(this)
      this.client.lifecycle.inBackground(new Promise<void>((resolve) => (this.onAwaitedOver = resolve)))
    }
    this.delete(key)
    this.jobs.set(key, job)
    if (!this.isDraining) void this.drain()
  }

  abort(): void {
    this.options.onAbandoned?.(this.awaited)
    this.onAwaitedOver?.()
  }

  private delete(key: Key): void {
    const job = this.jobs.get(key)
    if (job === undefined) return
    this.jobs.delete(key)
    if (this.options.isAwaited(job) && --this.awaited === 0) {
      this.client.lifecycle.end(this)
      this.onAwaitedOver?.()
    }
  }

  private async drain(): Promise<void> {
    const { client } = this
    const { ended } = client.lifecycle
    const pause = (failures: number) =>
      sleep(client.clock, backoffMs(client.random, failures), ended, { keepAlive: this.awaited > 0 })
    this.isDraining = true
    try {
      await pause(1)
      while (this.jobs.size > 0) {
        await retry(client, () => this.sendSlice(), { until: Infinity, when: () => true, pause })
      }
    } catch {
      // Only the end of the instance stops it.
    }
    this.isDraining = false
  }

  /** Rejects if none landed. */
  private async sendSlice(): Promise<void> {
    const sending = []
    for (const [key, job] of this.jobs) if (sending.push([key, job] as const) === SLICE_SIZE) break
    const outcomes = await Promise.allSettled(sending.map(([key, job]) => this.send(key, job)))
    const failures = outcomes.filter((outcome) => outcome.status === 'rejected')
    if (failures.length > 0 && failures.length === outcomes.length) throw failures[0]!.reason
  }

  // A job that was set meanwhile stands for a later write, and stays.
  private async send(key: Key, job: Job): Promise<void> {
    try {
      await this.options.send(job)
      if (this.jobs.get(key) === job) this.delete(key)
    } catch (error) {
      // To the back, so that a dead shard does not hold up the others.
      if (this.jobs.get(key) === job && this.jobs.delete(key)) this.jobs.set(key, job)
      throw error
    }
  }
}
