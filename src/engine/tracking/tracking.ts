import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import type { Session } from '../session/session.js'
import { Broadcasts } from './broadcasts.js'
import { ReadTable } from './read-table.js'
import { mostTrackedKeys } from './settings.js'
import { Tracker, type TrackingOptions } from './tracker.js'

/** With no room for a key, at most so many others make way. */
const EVICTIONS_FOR_ROOM = 2
/** After `tracking-table-max-keys` is lowered, the table shrinks by so many keys with each request. */
const EVICTIONS_AT_ONCE = 10_000

/** Tells clients that cache when what they have read changes. */
export class Tracking {
  /** While this is false, nothing here but `enable`, `disable` and `of` need be called. */
  isActive = false
  readonly table: ReadTable
  readonly broadcasts: Broadcasts
  private readonly trackers = new Map<number, Tracker>()
  /** The context of the command that is running: the client's own, or its script's. */
  private running: ServerContext | undefined
  /** The running script's KEYS. As in Redis, its first read tracks them all. */
  private declaredKeys: readonly string[] = []
  /** Messages for the running client. They follow its reply, which may hold values that they outdate. */
  private deferred: { tracker: Tracker; keys: string[] | null }[] = []

  constructor(private readonly engine: Engine) {
    this.table = new ReadTable(engine)
    this.broadcasts = new Broadcasts(engine.memory.shared)
  }

  get clientCount(): number {
    return this.trackers.size
  }

  of(session: Session): Tracker | undefined {
    return this.trackers.get(session.id)
  }

  enable(session: Session, options: TrackingOptions, prefixes: readonly string[]): void {
    const tracker = this.of(session) ?? new Tracker(session, options)
    this.broadcasts.add(tracker, prefixes)
    tracker.options = options
    tracker.isRedirectBroken = false
    this.trackers.set(session.id, tracker)
    this.isActive = true
  }

  disable(session: Session): void {
    const tracker = this.of(session)
    if (tracker !== undefined) this.broadcasts.remove(tracker)
    this.trackers.delete(session.id)
  }

  beforeCall(context: ServerContext, command: Command, argv: readonly string[]): void {
    this.running = context
    if (context.isScript) return
    const isTrackedScript = command.group === 'scripting' && this.of(context.session)?.remembersReads
    this.declaredKeys = isTrackedScript ? command.keysOf(argv) : []
  }

  afterCall({ session }: ServerContext, command: Command, argv: readonly string[]): void {
    const tracker = this.of(session)
    if (!(command.flags & Flag.readonly) || command.group === 'scripting' || !tracker?.remembersReads) return
    for (const key of this.declaredKeys) this.remember(tracker, key)
    this.declaredKeys = []
    for (const key of command.keysOf(argv)) this.remember(tracker, key)
  }

  /** To be called once a request has its reply. */
  afterRequest(session: Session, command: Command | undefined): void {
    this.running = undefined
    for (const { tracker, keys } of this.deferred.splice(0)) tracker.invalidate(keys)
    const tracker = this.of(session)
    if (tracker?.hasOpted && session.transaction === undefined && !command?.name.startsWith('client|'))
      tracker.hasOpted = false
    const surplus = this.table.size - (this.engine.settings.get(mostTrackedKeys) || Infinity)
    for (let left = Math.min(surplus, EVICTIONS_AT_ONCE); left > 0; left--) this.evictOne()
    this.isActive = this.trackers.size > 0 || this.table.size > 0
  }

  /** An expiry or an eviction is nobody's own write, so NOLOOP does not hide it. */
  invalidate(key: string, isWrite: boolean): void {
    const writer = isWrite ? this.running : undefined
    this.broadcasts.note(key, writer?.isScript ? undefined : writer?.session)
    this.tellReaders(key, writer?.session)
  }

  invalidateAll(): void {
    for (const tracker of this.trackers.values()) this.tell(tracker, null)
    this.table.clear()
  }

  /** A key that cannot be remembered is invalidated at once, or the client would keep it for ever. */
  private remember(tracker: Tracker, key: string): void {
    for (let evicted = 0; !this.table.add(key, tracker.session.id); evicted++) {
      if (evicted === EVICTIONS_FOR_ROOM || this.table.size === 0) return this.tell(tracker, [key])
      this.evictOne()
    }
  }

  private evictOne(): void {
    this.tellReaders(this.table.randomKey(), undefined)
  }

  private tellReaders(key: string, writer: Session | undefined): void {
    const { undo } = this.engine.keyspace
    for (const id of this.table.take(key)) {
      const tracker = this.trackers.get(id)
      if (tracker === undefined || tracker.options.mode === 'bcast') continue
      if (!tracker.options.noLoop || tracker.session !== writer) this.tell(tracker, [key])
      // If its script is undone, the client keeps a value that is no longer tracked.
      else if (undo.isRecording) undo.onRollBack(() => this.tell(tracker, [key]))
    }
  }

  private tell(tracker: Tracker, keys: string[] | null): void {
    if (tracker.session === this.running?.session) this.deferred.push({ tracker, keys })
    else tracker.invalidate(keys)
  }
}
