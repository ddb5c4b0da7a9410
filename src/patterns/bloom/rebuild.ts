import { untilAborted } from '../../base/abort.js'
import { badArgument, optionalSignal, requireFunction, requireOptions } from '../../base/arguments.js'
import { sleep } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { retry } from '../../client/retry.js'
import type { Argument, Script } from '../../client/script.js'
import type { Epoch } from '../../client/topology/epoch.js'
import type { Confirm } from '../../client/topology/primary.js'
import { Lease } from '../lease/lease.js'
import { buildOf, isCurrent } from './build.js'
import { isEvictable, type FilterHandle } from './handle.js'
import { fingerprints, requireItem, SLICE_ITEMS, type BloomItem } from './item.js'
import { RESTORED_WITHIN_MS } from './recent-adds.js'
import { beginDraft, discardDraft, fillDraft, finishDraft, renewDraft } from './scripts.js'

export type BloomSource = Iterable<BloomItem> | AsyncIterable<BloomItem>

export interface RebuildOptions {
  /** Called after each slice, with the number of items read so far. */
  onProgress?: ((read: number) => unknown) | undefined
  /** Ends the rebuild with the signal's reason, and leaves the old filter. */
  signal?: AbortSignal | undefined
}

/** The draft of a process that died is gone after this long. */
const DRAFT_TTL_MS = 60_000
const ID_DIGITS = 10
/** A rebuild is long work, so each step outlasts a blip of this many timeouts. */
const TIMEOUTS_PER_STEP = 3
/** Larger than any one add, so that the replay gains on a writer that never pauses. */
const REPLAY_ITEMS = 4 * SLICE_ITEMS

const LOST_WORK = 'Redis lost part of the work, by an eviction, a restart or a failover'

/** Reads the source no further than the slice that is being sent. */
async function* slicesOf(source: BloomSource): AsyncGenerator<string[]> {
  let slice: string[] = []
  for await (const item of source) {
    if (slice.push(requireItem('each item', item)) < SLICE_ITEMS) continue
    yield slice
    slice = []
  }
  if (slice.length > 0) yield slice
}

/** Fills a draft beside the filter, replays the recent adds into it, and swaps the two. */
class Rebuild {
  private readonly id: string
  private readonly keys: string[]
  private lease: Lease | undefined
  private count = 0

  constructor(
    private readonly client: Client,
    private readonly filter: FilterHandle,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.id = client.random.hex(ID_DIGITS)
    this.keys = [filter.key, filter.journalKey, `${client.keys.beside(filter.key, 'bloom-draft')}:${this.id}`]
  }

  async run(source: BloomSource, onProgress: RebuildOptions['onProgress']): Promise<void> {
    const { client } = this
    const activity = { abort: () => this.lease?.end() }
    client.lifecycle.begin(activity)
    try {
      const sentAt = client.clock.monotonic()
      const begun = await this.step(beginDraft, [DRAFT_TTL_MS, ...this.filter.shape], true)
      if (begun[0] === 'gap') throw this.lost(`its recent adds were evicted; try again in ${begun[1]} ms`)
      const [, firstEntry, beganAt, oldBuild] = begun
      const restoredAt = this.mayHaveLostAdds(oldBuild) ? client.clock.monotonic() + RESTORED_WITHIN_MS : 0
      const renew = () => client.write(renewDraft, this.keys, this.argsWith([DRAFT_TTL_MS]))
      this.lease = new Lease(client, { subject: 'a draft', ttlMs: DRAFT_TTL_MS, sentAt, renew })

      // A source may hang, so an abort does not wait for it.
      const filling = this.fill(source, onProgress)
      await (this.signal ? untilAborted(filling, this.signal) : filling)
      const pauseMs = restoredAt - client.clock.monotonic()
      if (pauseMs > 0) await sleep(client.clock, pauseMs, this.signal)
      await this.finish(firstEntry, beganAt)
    } catch (error) {
      // If this fails too, the draft expires.
      await client.write(discardDraft, this.keys, [this.id]).catch(() => {})
      throw error
    } finally {
      this.lease?.end()
      client.lifecycle.end(activity)
    }
  }

  /** Whether adds may have gone with no trace, so that the journal is whole only once their writers have put them back. */
  private mayHaveLostAdds(oldBuild: string | null): boolean {
    const { client, filter } = this
    if (oldBuild !== null && isCurrent(client, filter.key, oldBuild)) return false
    return client.epochOf(filter.key)?.cause !== 'first' || isEvictable(client, filter)
  }

  private async fill(source: BloomSource, onProgress: RebuildOptions['onProgress']): Promise<void> {
    let read = 0
    for await (const slice of slicesOf(source)) {
      const reply = await this.step(fillDraft, [this.count, fingerprints(slice)])
      if (reply[0] === 'lost') throw this.lost(LOST_WORK)
      this.count = reply[1]
      read += slice.length
      await onProgress?.(read)
    }
  }

  private async finish(entry: number, beganAt: number): Promise<void> {
    for (;;) {
      const args = [this.count, entry, beganAt, REPLAY_ITEMS, this.filter.ttlMs]
      const reply = await this.step(finishDraft, args, ([outcome]) => outcome === 'done')
      if (reply[0] === 'done') return
      if (reply[0] === 'lost') throw this.lost(LOST_WORK)
      this.count = reply[1]
      entry = reply[2]
    }
  }

  private argsWith(args: Argument[]) {
    return (epoch: Epoch) => [this.id, buildOf(epoch, this.id), ...args]
  }

  private step<Reply>(script: Script<Reply>, args: Argument[], confirm?: Confirm<Reply>): Promise<Reply> {
    const { client, signal } = this
    signal?.throwIfAborted()
    const until = client.clock.monotonic() + TIMEOUTS_PER_STEP * client.timeoutMs
    return retry(client, () => client.write(script, this.keys, this.argsWith(args), confirm), {
      until,
      signal,
    })
  }

  private lost(reason: string): HoldfastError {
    const message = `The Bloom filter ${JSON.stringify(this.filter.name)} was not rebuilt: ${reason}`
    return new HoldfastError('UNAVAILABLE', message)
  }
}

export async function rebuild(
  client: Client,
  filter: FilterHandle,
  source: BloomSource,
  options: RebuildOptions,
): Promise<void> {
  // A string is iterable too, but by its letters.
  const isIterable =
    typeof source === 'object' && source && (Symbol.iterator in source || Symbol.asyncIterator in source)
  if (!isIterable)
    throw badArgument('source', 'an array, or another iterable or async iterable of items', source)
  requireOptions('the options of rebuild', options, ['onProgress', 'signal'])
  if (options.onProgress !== undefined) requireFunction('onProgress', options.onProgress)
  const signal = optionalSignal('signal', options.signal)
  client.lifecycle.admit()
  signal?.throwIfAborted()
  await new Rebuild(client, filter, signal).run(source, options.onProgress)
}
