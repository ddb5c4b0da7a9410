import { getHeapStatistics } from 'node:v8'
import type { Timer } from '../../base/clock.js'
import type { Engine } from '../engine.js'
import { ReplyError } from '../resp/reply.js'
import { maxmemory, maxmemoryPolicy } from '../settings/general.js'
import { ClientState } from './client-state.js'
import { Eviction } from './eviction.js'

const MEGABYTE = 1024 * 1024

/** About what an engine with no data takes. */
export const EMPTY_ENGINE_BYTES = 128 * 1024
/** V8 counts this in its limit, but keeps nothing there for long. */
const YOUNG_GENERATION_BYTES = 48 * MEGABYTE
/** The rest is for garbage, replies and the program that the engine lives in. */
const DATA_SHARE_OF_HEAP = 0.6
const TRANSACTION_SHARE_OF_HEAP = 0.15
const CLIENT_STATE_SHARE_OF_HEAP = 0.1
const SLOWLOG_SHARE_OF_HEAP = 0.02
const CROWDED_SHARE_OF_HEAP = 0.8

/** The most that a command keeps for an item while it sorts, combines or lists a collection. */
const WORKING_BYTES_PER_ITEM = 200

const EVICTION_SLICE_MS = 5
const KEYS_BETWEEN_CLOCK_READS = 32

/** Keeps the data within `maxmemory`, and always within what the V8 heap can hold: past that the process would end. */
export class Memory {
  /** Whether memory was over the limit when the present command was admitted. */
  wasFull = false
  /** What all clients together have queued after MULTI. */
  queuedBytes = 0
  readonly clientState: ClientState
  private readonly eviction: Eviction
  private readonly heapBytes: number
  private configuredLimit = Infinity
  private highestUse = 0
  /** The heap had room for this much data when it was last looked at. */
  private provenBytes = 0
  private wasCrowded = false
  private timer: Timer | undefined

  constructor(private readonly engine: Engine) {
    this.eviction = new Eviction(engine)
    const heapLimit = getHeapStatistics().heap_size_limit
    this.heapBytes = Math.max(heapLimit - YOUNG_GENERATION_BYTES, heapLimit / 4)
    this.clientState = new ClientState(this.heapBytes * CLIENT_STATE_SHARE_OF_HEAP, () =>
      this.isHeapCrowded(),
    )
    engine.settings.follow(maxmemory, (bytes) => (this.configuredLimit = bytes || Infinity))
    engine.settings.onChange(maxmemory, () => this.evictLater())
    engine.settings.onChange(maxmemoryPolicy, () => this.evictLater())
  }

  /** An estimate, from the sizes of V8's objects. */
  get used(): number {
    return EMPTY_ENGINE_BYTES + this.engine.keyspace.bytes
  }

  get peak(): number {
    return Math.max(this.highestUse, this.used)
  }

  /** Whether `maxmemory` is set. */
  get isLimited(): boolean {
    return this.configuredLimit !== Infinity
  }

  get limit(): number {
    return Math.min(this.configuredLimit, Math.floor(this.heapBytes * DATA_SHARE_OF_HEAP))
  }

  /** How much more data can be loaded at all. Wider than `limit`, so that whatever was stored can be loaded again. */
  get heapRoom(): number {
    return this.heapBytes * CROWDED_SHARE_OF_HEAP - this.used - this.clientState.bytes
  }

  get hasRoomToQueue(): boolean {
    return this.queuedBytes <= this.heapBytes * TRANSACTION_SHARE_OF_HEAP
  }

  get slowlogLimit(): number {
    return this.heapBytes * SLOWLOG_SHARE_OF_HEAP
  }

  /** Evicts what the policy allows, and gives whether there is room for a write. */
  makeRoom(): boolean {
    const { used } = this
    if (used > this.highestUse) this.highestUse = used
    if (used > this.provenBytes) this.proveRoom(used)
    const limit = Math.min(this.limit, this.provenBytes)
    this.wasFull = used > limit && !this.evictDownTo(limit)
    return !this.wasFull
  }

  /** Refuses a command that is about to build more than the heap can hold. */
  requireRoom(bytes: number): void {
    if (bytes < MEGABYTE || bytes <= this.heapRoom || this.engine.keyspace.isReplaying) return
    throw new ReplyError('OOM the result of this command would not fit in memory')
  }

  requireRoomForItems(count: number): void {
    this.requireRoom(count * WORKING_BYTES_PER_ITEM)
  }

  stop(): void {
    this.timer?.cancel()
  }

  // The host program and other engines share the heap. Only growth is refused on this ground, since what the heap
  // reports includes garbage: data that was deleted can always be written again.
  private proveRoom(used: number): void {
    const isCrowded = this.isHeapCrowded()
    // What is there when the heap first looks crowded stays, however suddenly it came, as by loading a file.
    if (!isCrowded || !this.wasCrowded) this.provenBytes = used + MEGABYTE
    this.wasCrowded = isCrowded
  }

  private isHeapCrowded(): boolean {
    return (
      getHeapStatistics().used_heap_size > this.heapBytes * CROWDED_SHARE_OF_HEAP + YOUNG_GENERATION_BYTES / 3
    )
  }

  private evictDownTo(limit: number): boolean {
    const { clock, effects, keyspace } = this.engine
    // A replica holds what its primary holds.
    if (!keyspace.mayDiscard) return keyspace.isReplica || keyspace.isLoading
    const stopAt = clock.monotonic() + EVICTION_SLICE_MS
    for (let evicted = 1; this.used > limit; evicted++) {
      if (!this.eviction.evictOne()) return false
      effects.flush()
      if (evicted % KEYS_BETWEEN_CLOCK_READS === 0 && clock.monotonic() >= stopAt) {
        this.evictLater()
        break
      }
    }
    return true
  }

  private evictLater(): void {
    this.timer?.cancel()
    const evict = () => this.engine.atomically(() => void this.makeRoom())
    this.timer = this.engine.clock.setTimer(0, evict, { keepAlive: false })
  }
}
