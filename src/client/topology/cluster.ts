import { sleep } from '../../base/clock.js'
import type { HoldfastError } from '../../base/errors.js'
import { slotOfText } from '../../base/key-slot.js'
import type { Dial } from '../connection/connection.js'
import { closed, isErrorReply, unavailable } from '../failures.js'
import type { ClusterOrigin } from '../origin.js'
import { backoffMs } from '../retry.js'
import type { Request } from '../script.js'
import type { Settings } from '../settings.js'
import { ClusterDirectory } from './cluster-directory.js'
import { ClusterObservers } from './cluster-observers.js'
import type { EpochTracker } from './epoch.js'
import { Health } from './health.js'
import { Primary, type Confirm } from './primary.js'
import type { Topology, TopologyDeps } from './topology.js'

const REDIRECTION = /^(MOVED|ASK) \d+ (\S*)/
/** Hops that are followed without a pause. More mean that the nodes do not agree yet. */
const PROMPT_HOPS = 3
const SHORTEST_REFRESH_INTERVAL_MS = 100
/** While in use. Processes with different maps of the slots could follow different records of a shard's epoch. */
const LONGEST_REFRESH_INTERVAL_MS = 30_000

type Attempt = (primary: Primary, asking: boolean) => Promise<unknown>

/** Routes by slot. Each primary has its own connections and breaker, so a dead shard affects only its keys. */
export class ClusterTopology implements Topology {
  readonly isCluster = true
  private readonly settings: Settings
  private readonly directory: ClusterDirectory
  private readonly nodes = new Map<string, Primary>()
  private readonly epochTrackers = new Map<string, EpochTracker>()
  private readonly health: Health
  private refreshing: Promise<void> | undefined
  private refreshedAt = -Infinity
  /** Why no node is known, once the first attempt to find them has failed. */
  private failure: HoldfastError | undefined
  private readonly closing = new AbortController()

  constructor(
    private readonly deps: TopologyDeps,
    origin: ClusterOrigin,
  ) {
    this.settings = deps.settings
    this.directory = new ClusterDirectory(deps.settings, origin, this.closing.signal)
    this.health = new Health(deps.settings, 'cluster')
  }

  readonly dialAny: Dial = (overrides) => this.directory.dial(this.directory.randomPrimary())(overrides)

  query(request: Request): Promise<unknown> {
    if (this.failure) {
      void this.refresh()
      return Promise.reject(this.failure)
    }
    return this.route(request, (primary, asking) => primary.query(request, asking))
  }

  write(request: Request, confirm: Confirm): Promise<unknown> {
    return this.route(request, (primary, asking) => primary.write(request, confirm, asking))
  }

  primaryOf(key: string): Primary | undefined {
    return this.nodes.get(this.directory.primaryOf(slotOfText(key)) ?? '')
  }

  async primaries({ anew } = { anew: false }): Promise<Primary[]> {
    if (anew || this.nodes.size === 0) await this.refresh()
    if (this.failure) throw this.failure
    return [...this.nodes.values()]
  }

  close(): void {
    this.failure = closed()
    this.closing.abort(this.failure)
    this.directory.close()
    for (const primary of this.nodes.values()) primary.close()
    this.nodes.clear()
  }

  // A redirected request did not run, so it is safe to send again.
  private async route(request: Request, attempt: Attempt): Promise<unknown> {
    const { clock, random, timeoutMs } = this.settings
    const slot = slotOfText(request.keys[0] ?? '')
    if (this.nodes.size === 0) await this.primaries()
    const deadline = clock.monotonic() + timeoutMs
    if (clock.monotonic() - this.refreshedAt >= LONGEST_REFRESH_INTERVAL_MS) void this.refresh()
    let node = this.ownerOf(slot)
    let asking = false
    for (let hops = 1; ; hops++) {
      const primary = this.connectTo(node)
      try {
        return await attempt(primary, asking)
      } catch (error) {
        const reply = isErrorReply(error) ? error.message : ''
        const [, kind, target] = REDIRECTION.exec(reply) ?? []
        if (kind === undefined && !reply.startsWith('TRYAGAIN')) throw primary.explain(error)
        if (clock.monotonic() >= deadline) throw unavailable(`slot ${slot} is still moving`)
        if (kind === 'MOVED') void this.refresh()
        if (kind === undefined || hops > PROMPT_HOPS) {
          await sleep(clock, backoffMs(random, 1), this.closing.signal)
        }
        node = target === undefined ? this.ownerOf(slot) : this.redirected(node, target)
        if (kind === 'MOVED') this.directory.noteMoved(slot, node)
        asking = kind === 'ASK'
      }
    }
  }

  private ownerOf(slot: number): string {
    const owner = this.directory.primaryOf(slot)
    if (owner !== undefined) return owner
    void this.refresh()
    throw unavailable(`no node serves slot ${slot}`)
  }

  // A target with no host means the host that gave the redirection.
  private redirected(from: string, target: string): string {
    const host = target.startsWith(':') ? from.slice(0, from.lastIndexOf(':')) : ''
    return this.directory.nameOf(host + target)
  }

  private connectTo(name: string): Primary {
    this.closing.signal.throwIfAborted()
    let primary = this.nodes.get(name)
    if (primary === undefined) {
      const { settings, keys, onHandshake } = this.deps
      primary = new Primary(settings, {
        name,
        dial: async (overrides) => {
          // A redirection can name a new primary before the directory does, and its epoch is kept in one of its slots.
          if (this.directory.homeSlotOf(name) === undefined) await this.refreshing
          return this.directory.dial(name)(overrides)
        },
        probe: { keys: [], channel: keys.of('probe', '') },
        epoch: { key: () => this.epochKeyOf(name), trackers: this.epochTrackers },
        observers: new ClusterObservers(settings, this.directory, name, this.closing.signal),
        onHandshake,
        onDoubt: () => void this.refresh(),
      })
      this.nodes.set(name, primary)
    }
    return primary
  }

  private epochKeyOf(primary: string): string | undefined {
    const slot = this.directory.homeSlotOf(primary)
    const key = slot === undefined ? undefined : this.deps.keys.inSlot('epoch', slot)
    // A hash tag in the prefix puts every key on one shard.
    return key !== undefined && this.directory.primaryOf(slotOfText(key)) === primary ? key : undefined
  }

  private refresh(): Promise<void> {
    return (this.refreshing ??= this.readDirectory().finally(() => (this.refreshing = undefined)))
  }

  private async readDirectory(): Promise<void> {
    const { clock } = this.settings
    try {
      const pauseMs = this.refreshedAt + SHORTEST_REFRESH_INTERVAL_MS - clock.monotonic()
      if (pauseMs > 0) await sleep(clock, pauseMs, this.closing.signal)
      await this.directory.refresh()
      this.followDirectory()
      this.failure = undefined
      this.health.served()
    } catch (error) {
      // Where nodes are known, each reports its own outage.
      if (this.nodes.size > 0 || this.closing.signal.aborted) return
      this.failure = error as HoldfastError
      this.health.failed(this.failure)
    } finally {
      this.refreshedAt = clock.monotonic()
    }
  }

  private followDirectory(): void {
    const current = this.directory.primaries
    for (const name of current) this.connectTo(name)
    for (const [name, primary] of this.nodes) {
      // A healthy node that has no slots may be taking its first, or still answering for its last.
      if (current.includes(name) || primary.isWell) continue
      this.nodes.delete(name)
      primary.retire()
    }
  }
}
