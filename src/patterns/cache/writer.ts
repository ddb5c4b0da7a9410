import { HoldfastError } from '../../base/errors.js'
import { wait } from '../../base/wait.js'
import type { Batcher } from '../../client/batcher.js'
import { callChain, runInFrame } from '../../client/call-chain.js'
import type { Client } from '../../client/client.js'
import { flag, ignored, tuple } from '../../client/replies.js'
import { RetryQueue } from '../../client/retry-queue.js'
import { retry } from '../../client/retry.js'
import { defineScript } from '../../client/script.js'
import { Lease } from '../lease/lease.js'
import { changesChannel, stateKeyOf, versionsKeyOf } from './entry.js'
import type { LocalTier } from './local-tier.js'
import endTagsLua from './lua/end-tags.lua'
import writeLua from './lua/write.lua'
import { tagKeyOf } from './tags.js'

export const WRITE = defineScript(writeLua, tuple(flag, flag))
const END_TAGS = defineScript(endTagsLua, ignored)
const RENEW_MARK = defineScript(writeLua, WRITE.decode, { isUrgent: true })

/** For this long after a writer dies, its keys are read from the database. */
export const MARK_MS = 10_000
const QUEUE_CAPACITY = 10_000

export interface WriteOptions {
  readonly delayMs: number
  /** Whether to run the write although its keys could not be marked. */
  readonly writesWhenUnavailable: boolean
}

interface Invalidation {
  readonly key: string
  readonly delayMs: number
  /** The write that begins or ends with this. Empty for a plain invalidation. */
  readonly markId: string
}

interface Unsent {
  readonly invalidations: Invalidation[]
  readonly error: HoldfastError
}

/** The state of one `update`. */
class Write {
  readonly invalidations = new Map<string, Invalidation>()
  readonly leases: Lease[] = []
  readonly markings: Promise<unknown>[] = []
  /** Some key may have been without its mark for a time. */
  hasGap = false
  isOver = false

  constructor(readonly id: string) {}

  /** The timeout of `close` has passed. The marks stay until they run out. */
  abort(): void {
    for (const lease of this.leases) lease.lose('the instance was closed')
  }
}

/** `invalidate` and `update`. Keys here are Redis keys, of entries and tags alike. */
export class Writer {
  private readonly queue: RetryQueue<string, Invalidation>
  /** Of `<delayMs> <key>`, so that the writes of one turn share a tag's end. */
  private readonly tagEnds: Batcher<string, string>

  constructor(
    private readonly client: Client,
    private readonly local: LocalTier,
  ) {
    this.tagEnds = client.batcher(
      async (ends) => {
        const keys = ends.map((end) => end.slice(end.indexOf(' ') + 1))
        const args = [changesChannel(client.keys), ...ends.map((end) => parseInt(end))]
        await client.write(
          END_TAGS,
          keys.flatMap((key) => [key, stateKeyOf(client.keys, key)]),
          args,
          true,
        )
        return ends
      },
      { sharesResults: true },
    )
    this.queue = new RetryQueue(client, {
      send: (invalidation) => this.sendOne(invalidation),
      isAwaited: () => true,
      onAbandoned(count) {
        const message = `Closed with ${count} invalidations unsent: those keys may be stale until they expire`
        client.events.warn('HOLDFAST_INVALIDATIONS_LOST', message)
      },
    })
  }

  /** Whether an invalidation of the key has yet to land. */
  isPending(key: string): boolean {
    return this.queue.get(key) !== undefined
  }

  async invalidate(keys: readonly string[], delayMs: number): Promise<void> {
    for (const outer of this.enclosingWrites()) void this.mark(outer, keys, delayMs)
    const unsent = await this.send(keys.map((key) => ({ key, delayMs, markId: '' })))
    if (unsent === undefined) return
    this.requireRoom(unsent, 'These were dropped, so their keys may be stale until they expire')
    this.enqueue(unsent)
    throw unsent.error
  }

  /** Queues nothing: for a caller that keeps its own record of what has yet to land. */
  async endTags(keys: readonly string[], delayMs: number): Promise<void> {
    const unsent = await this.sendTagEnds(keys.map((key) => ({ key, delayMs, markId: '' })))
    if (unsent) throw unsent.error
  }

  /**
   * For a write that knows nothing of Redis, and so must neither fail nor stall. It waits for no server that is in an
   * outage. What has not landed is queued, or else the few `broaderKeys`, which leave room in the queue for others.
   */
  async endTagsOrQueue(
    keys: readonly string[],
    broaderKeys: () => readonly string[],
    { delayMs, waitMs }: { delayMs: number; waitMs: number },
  ): Promise<void> {
    const { client } = this
    const invalidationOf = (key: string) => ({ key, delayMs, markId: '' })
    const sendable = keys.filter((key) => client.isWell(key)).map(invalidationOf)
    const skipped = keys.filter((key) => !client.isWell(key)).map(invalidationOf)
    const failed = await wait<Invalidation[]>(client.clock, waitMs, [], (resume) => {
      void client.lifecycle
        .track(this.sendTagEnds(sendable))
        .then((unsent) => resume(unsent?.invalidations ?? []))
    })
    const unsent = [...skipped, ...(failed ?? sendable)]
    if (unsent.length === 0) return
    const hasRoom = this.queue.size + unsent.length <= QUEUE_CAPACITY / 2
    const invalidations = hasRoom ? unsent : broaderKeys().map(invalidationOf)
    for (const { key } of invalidations) this.local.changed(key)
    this.enqueue({ invalidations })
  }

  /** Ends one entry, with no delay and no retry. */
  async discard(key: string): Promise<void> {
    await this.sendOne({ key, delayMs: 0, markId: '' })
  }

  async update<T>(
    keys: readonly string[],
    work: (touch: (keys: readonly string[]) => Promise<void>) => T | PromiseLike<T>,
    options: WriteOptions,
  ): Promise<T> {
    const { lifecycle } = this.client
    const write = new Write(this.client.nextId())
    // The context may have leaked from a write that has nothing to do with this one. So this one keeps marks of its
    // own and ends them itself, and the enclosing ones only add theirs.
    const writes = [write, ...this.enclosingWrites()]
    const touch = (more: readonly string[]) => this.touch(writes, more, options)
    lifecycle.begin(write)
    try {
      await touch(keys).catch((error: unknown) => {
        // The write never ran. A mark that stays only keeps its key uncached until it runs out.
        lifecycle.inBackground(this.end(write))
        throw error
      })
      let result: T
      let cause: HoldfastError | undefined
      try {
        result = await runInFrame(lifecycle, write, () => work(touch))
      } finally {
        // A write that threw may have committed first.
        cause = await this.finish(write)
      }
      if (cause === undefined || options.writesWhenUnavailable) return result
      const message = `The write ran, but its keys may be stale until their invalidation lands. ${cause.message}`
      throw new HoldfastError('INVALIDATION_PENDING', message, { result, cause })
    } finally {
      lifecycle.end(write)
    }
  }

  private enclosingWrites(): Write[] {
    const subjects = callChain().map(({ runner, subject }) => runner === this.client.lifecycle && subject)
    return subjects.filter((subject): subject is Write => subject instanceof Write && !subject.isOver)
  }

  private async touch(writes: Write[], keys: readonly string[], options: WriteOptions): Promise<void> {
    if (writes[0]!.isOver)
      throw new HoldfastError('BAD_ARGUMENT', 'touch was called after its write had ended')
    const markings = writes
      .filter(({ isOver }) => !isOver)
      .map((write) => this.mark(write, keys, options.delayMs))
    const unsent = (await Promise.all(markings)).find(Boolean)
    if (unsent === undefined) return
    if (!options.writesWhenUnavailable || unsent.error.code !== 'UNAVAILABLE') throw unsent.error
    this.requireRoom(unsent, 'The write was refused')
  }

  private mark(write: Write, keys: readonly string[], delayMs: number): Promise<Unsent | undefined> {
    const marks = keys.map((key) => {
      const longestMs = Math.max(delayMs, write.invalidations.get(key)?.delayMs ?? 0)
      return { key, delayMs: longestMs, markId: write.id }
    })
    for (const mark of marks) write.invalidations.set(mark.key, mark)
    const sentAt = this.client.clock.monotonic()
    const sendMark = async (mark: Invalidation) => {
      const [, cannotBeEvicted] = await this.sendOne(mark, MARK_MS)
      if (!cannotBeEvicted) write.hasGap = true
    }
    // A renewal also puts back a mark that Redis has lost.
    const renew = async () => {
      const renewals = keys.map((key) => this.sendOne(write.invalidations.get(key)!, MARK_MS, RENEW_MARK))
      if ((await Promise.all(renewals)).some(([stood]) => !stood)) write.hasGap = true
      return true
    }
    const marking = this.send(marks, sendMark).then((unsent) => {
      // A mark that came after the write had ended did not cover it.
      if (unsent !== undefined || write.isOver) write.hasGap = true
      else
        write.leases.push(new Lease(this.client, { subject: 'a write mark', ttlMs: MARK_MS, sentAt, renew }))
      return unsent
    })
    write.markings.push(marking)
    return marking
  }

  private async end(write: Write): Promise<Unsent | undefined> {
    write.isOver = true
    for (const lease of write.leases) lease.end()
    await Promise.all(write.markings)
    return this.send([...write.invalidations.values()])
  }

  /** Ends a write that ran. Gives an error if a reader may now find an old value. */
  private async finish(write: Write): Promise<HoldfastError | undefined> {
    const unsent = await this.end(write)
    if (unsent === undefined) return undefined
    // The write has happened, so these are queued even past the capacity.
    this.enqueue(unsent)
    // A server that cannot be reached may have restarted without the marks.
    const wasCovered = this.client.isDurable && !write.hasGap && write.leases.every(({ loss }) => !loss)
    return wasCovered ? undefined : unsent.error
  }

  private enqueue({ invalidations }: Pick<Unsent, 'invalidations'>): void {
    for (const { key, delayMs, markId } of invalidations) {
      const earlier = this.queue.get(key) ?? { delayMs, markId }
      // Where two marks are to end, the older is left to run out.
      this.queue.set(key, {
        key,
        delayMs: Math.max(delayMs, earlier.delayMs),
        markId: markId || earlier.markId,
      })
    }
  }

  private requireRoom({ invalidations, error }: Unsent, consequence: string): void {
    if (this.queue.size + invalidations.filter(({ key }) => !this.isPending(key)).length <= QUEUE_CAPACITY)
      return
    const message = `No more than ${QUEUE_CAPACITY} invalidations can wait for Redis. ${consequence}`
    throw new HoldfastError('OVERLOADED', message, { cause: error })
  }

  /** Tries for `timeout`, and gives those that did not land. */
  private async send(
    invalidations: Invalidation[],
    attempt = (invalidation: Invalidation): Promise<unknown> => this.sendOne(invalidation),
  ): Promise<Unsent | undefined> {
    const until = this.client.clock.monotonic() + this.client.timeoutMs
    const results = await Promise.allSettled(
      invalidations.map((invalidation) => retry(this.client, () => attempt(invalidation), { until })),
    )
    for (const { key } of invalidations) this.local.changed(key)
    const error = results.find((result) => result.status === 'rejected')?.reason as HoldfastError | undefined
    return (
      error && {
        invalidations: invalidations.filter((_, index) => results[index]!.status === 'rejected'),
        error,
      }
    )
  }

  private sendTagEnds(invalidations: Invalidation[]): Promise<Unsent | undefined> {
    return this.send(invalidations, ({ key, delayMs }) => this.tagEnds.add(key, `${delayMs} ${key}`))
  }

  private sendOne({ key, delayMs, markId }: Invalidation, markMs = 0, script = WRITE) {
    const { keys, inbox } = this.client
    const isTag = key.startsWith(tagKeyOf(keys, '')) ? 1 : 0
    const args = [markId, markMs, delayMs, inbox.channelPrefix, changesChannel(keys), isTag]
    return this.client.write(script, [key, stateKeyOf(keys, key), versionsKeyOf(keys, key)], args, true)
  }
}
