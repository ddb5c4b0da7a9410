import { getHeapStatistics } from 'node:v8'
import type { Timer } from '../../base/clock.js'
import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { Engine } from '../engine.js'
import { lastingHeapBytes, oldGenerationBytes, YOUNG_GENERATION_BYTES } from '../heap.js'
import { ReplyError } from '../resp/reply.js'
import { requestWeight } from '../resp/weight.js'
import { maxmemory, maxmemoryPolicy } from '../settings/general.js'
import { Budget, type Charges, noRoom } from './budget.js'
import { Eviction } from './eviction.js'

const MEGABYTE = 1024 * 1024

/** About what an engine with no data takes. */
export const EMPTY_ENGINE_BYTES = 128 * 1024

// Shares of the heap, in order.
/** Writes are admitted up to here. */
const DATA_SHARE = 0.6
/** No admitted command, transaction or script takes the data past here. */
const MOST_DATA_SHARE = 0.7
/** The data and the budget together. The rest is for garbage and the program that the engine lives in. */
const ENGINE_SHARE = 0.8
/** The budget grants no more than its least once the heap, with its garbage, is this full. */
const FULL_SHARE = 0.9
/** What clients have however full the heap is, so that a full engine can still be told to delete. */
const LEAST_BUDGET_SHARE = 0.05

/** Connections, outside the budget: what Node and a session take for each, and its small traffic. */
const CONNECTIONS_SHARE = 0.08
const CONNECTION_BYTES = 8 * 1024
const FEWEST_CONNECTIONS = 1000

/** The most that a command keeps for an item while it sorts, combines or lists a collection. */
const WORKING_BYTES_PER_ITEM = 200
/** A slot in an array, and in its larger copy while it grows. */
const BYTES_PER_LISTED_ITEM = 20

const EVICTION_SLICE_MS = 5
const KEYS_BETWEEN_CLOCK_READS = 32

/** Redis lets RENAME, SMOVE and EXPIRE run on a full server, though they too can add to the data. */
const addsData = ({ flags, keySpecs }: Command) =>
  (flags & Flag.denyoom) !== 0 ||
  keySpecs.some((spec) => spec.flags?.some((flag) => flag === 'insert' || flag === 'update'))

/** A save, which keeps data alive after clients have deleted it. */
export interface Retainer {
  readonly retainedBytes: number
  /** Lets go of it all, at the cost of a pause. */
  release(): void
}

const resultTooLarge = () => new ReplyError('OOM the result of this command would not fit in memory')

/**
 * Shares out the V8 heap, past which the process would end. The data stays within `maxmemory` and its share, and what
 * it leaves is the budget for all else that clients make the engine hold.
 */
export class Memory {
  /** Whether memory was over the limit when the present command was admitted. */
  wasFull = false
  /** Data that a full sync is loading beside the live data. */
  stagedBytes = 0
  readonly budget: Budget = new Budget({
    size: () => Math.max(this.heapRoom - this.stagedBytes, this.leastBudget),
    heapTakes: (bytes) => this.heapTakes(bytes),
  })
  /** For what outlasts a client and cannot be shed: scripts, users, tracked keys. It lies above the data's share. */
  readonly shared: Charges & { bytes: number; require(bytes: number): void } = {
    bytes: 0,
    require: (bytes) => {
      const total = this.shared.bytes + bytes
      const fits =
        total <= this.heapBytes * (ENGINE_SHARE - MOST_DATA_SHARE) &&
        (this.engine.keyspace.isReplaying || this.heapTakes(total))
      if (!fits) throw noRoom('more scripts or other state that clients share')
    },
    take: (bytes) => {
      this.shared.require(bytes)
      this.shared.bytes += bytes
    },
    release: (bytes) => void (this.shared.bytes -= bytes),
  }
  readonly retainers = new Set<Retainer>()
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
    this.heapBytes = lastingHeapBytes(getHeapStatistics().heap_size_limit)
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
    return Math.min(this.configuredLimit, this.dataLimit)
  }

  /** How much more data can be loaded at all. Wider than `limit`, so that whatever was stored can be loaded again. */
  get heapRoom(): number {
    return this.heapBytes * ENGINE_SHARE - this.used - this.shared.bytes
  }

  get leastBudget(): number {
    return this.heapBytes * LEAST_BUDGET_SHARE
  }

  /** How many clients the heap bears, whatever `maxclients` says. */
  get mostConnections(): number {
    return Math.max(Math.floor((this.heapBytes * CONNECTIONS_SHARE) / CONNECTION_BYTES), FEWEST_CONNECTIONS)
  }

  /** Whether what has outlived garbage collections nearly fills the heap. */
  get isHeapFull(): boolean {
    const full = this.heapBytes * FULL_SHARE
    // The total is quicker to read.
    return getHeapStatistics().total_heap_size > full && oldGenerationBytes() > full
  }

  private get dataLimit(): number {
    return Math.floor(this.heapBytes * DATA_SHARE)
  }

  /**
   * Evicts what the policy allows, and gives whether there is room for a write of `bytes`. As in Redis, one write may
   * pass `maxmemory`, so its size counts only against the heap.
   */
  makeRoom(bytes = 0): boolean {
    const { used, budget } = this
    if (used > this.highestUse) this.highestUse = used
    if (used > this.provenBytes) this.proveRoom(used)
    if (this.retainers.size > 0) this.releaseRetained(bytes)
    // The data comes first, and the budget shrinks as it grows.
    if (budget.held > this.leastBudget) budget.makeRoom(0)
    const limit = Math.min(this.configuredLimit, this.dataLimit - bytes, this.provenBytes)
    this.wasFull = used > limit && (limit < 0 || !this.evictDownTo(limit))
    return !this.wasFull
  }

  /** Whether the running command may build this much, once any larger holder in the way has been shed. */
  hasRoom(bytes: number): boolean {
    if (bytes < MEGABYTE || this.engine.keyspace.isReplaying) return true
    return this.heapTakes(bytes) && this.budget.makeRoom(bytes)
  }

  /** For writes that `makeRoom` does not judge: those within a transaction or a script, and those without `denyoom`. */
  canStoreArguments(command: Command, argv: readonly string[]): boolean {
    return !(command.flags & Flag.write) || this.canStore(requestWeight(argv) / 2) || !addsData(command)
  }

  /** Refuses a command that is about to build more than the budget has room for. */
  requireRoom(bytes: number): void {
    if (!this.hasRoom(bytes)) throw resultTooLarge()
  }

  /** Refuses a command that is about to store more than its arguments, if that could not be loaded again. */
  requireRoomToStore(bytes: number): void {
    if (bytes > 0 && !this.canStore(bytes)) throw resultTooLarge()
  }

  requireRoomForItems(count: number): void {
    this.requireRoom(count * WORKING_BYTES_PER_ITEM)
  }

  /** For a reply that only lists stored strings. */
  requireRoomToList(count: number): void {
    this.requireRoom(count * BYTES_PER_LISTED_ITEM)
  }

  /** Has saves let go of what they keep, if that is in the way of `bytes` more data. */
  releaseRetained(bytes = 0): void {
    for (const retainer of this.retainers) {
      const { retainedBytes } = retainer
      if (
        retainedBytes > this.leastBudget &&
        retainedBytes + bytes > this.heapBytes * MOST_DATA_SHARE - this.used
      )
        retainer.release()
    }
  }

  stop(): void {
    this.timer?.cancel()
  }

  private heapTakes(bytes: number): boolean {
    if (Math.max(bytes, this.budget.held) <= this.leastBudget) return true
    // Half, since a weight is an upper bound, and much of what it stands for is in the heap's figure already.
    return getHeapStatistics().used_heap_size + bytes / 2 <= this.heapBytes * FULL_SHARE
  }

  private canStore(bytes: number): boolean {
    if (this.retainers.size > 0) this.releaseRetained(bytes)
    return this.used + bytes <= this.heapBytes * MOST_DATA_SHARE || this.engine.keyspace.isReplaying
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
    return getHeapStatistics().used_heap_size > this.heapBytes * ENGINE_SHARE + YOUNG_GENERATION_BYTES / 3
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
