import type { HoldfastError } from '../base/errors.js'
import type { EpochCause } from './topology/epoch.js'

interface OfCache {
  /** Of the function that `cache.define` gave, if the call was made through one. */
  name?: string | undefined
}

interface Ended {
  durationMs: number
  failed: boolean
  /** What was thrown, if it failed. */
  error?: unknown
}

/** What `on` can listen to. No event carries a cached value or a password. */
export interface HoldfastEvents {
  /** A server stopped answering or serving. */
  outage: { server: string; error: HoldfastError }
  recovery: { server: string; durationMs: number }
  /** A server may have lost writes that it had acknowledged. */
  'epoch:ended': { server: string; cause: EpochCause }
  /** Something needs a person's attention. With no listener it is a process warning. */
  warning: { code: string; message: string }

  'cache:hit': OfCache & { key: string; tier: 'shared' | 'local' }
  'cache:miss': OfCache & { key: string }
  /** A loader is about to run. A listener may `wrap` it at once, to run it in a context such as a span's. */
  'cache:loading': OfCache & {
    keys: readonly string[]
    wrap: (around: <T>(load: () => Promise<T>) => Promise<T>) => void
  }
  /** A loader ended. `cache.many` and `loadMany` load several keys in one call. */
  'cache:load': OfCache & Ended & { keys: readonly string[] }
  /** A loaded value was not stored, because a write or another loader came between. */
  'cache:fill-refused': OfCache & { key: string }
  /** The caller got an expired value or the fallback, since the loader failed or, with no `error`, was slow. */
  'cache:degraded': OfCache & { key: string; served: 'stale' | 'fallback'; error: unknown }
  /** The Bloom guard turned a key away. */
  'cache:guarded': OfCache & { key: string }
  /** A write ended. `invalidateTag` counts as `'invalidate'`, and only `'clear'` has a `prefix`. */
  'cache:write': OfCache &
    Ended & {
      operation: 'update' | 'invalidate' | 'clear'
      keys: readonly string[]
      tags: readonly string[]
      prefix?: string
    }

  /** `durationMs` is the wait. */
  'lock:acquired': { name: string; durationMs: number }
  /** `durationMs` is the hold. */
  'lock:released': { name: string; durationMs: number }
  'lock:timeout': { name: string; durationMs: number }
  'lock:lost': { name: string; error: HoldfastError }
  /** The work of `lock.lead` threw, or Redis refused its lock. It stands again after a pause. */
  'leader:error': { name: string; error: unknown }

  'limiter:allowed': { name: string; degraded: boolean }
  'limiter:refused': { name: string; degraded: boolean; retryAfterMs: number }
}

export type EventName = keyof HoldfastEvents
export type Listener<Name extends EventName> = (event: HoldfastEvents[Name]) => unknown

export interface Tally {
  count: number
  /** The sum of the events' `durationMs`, where they have one. */
  totalMs: number
}

/** How often each event has happened since `connect`. */
export type Stats = Record<
  EventName,
  Tally & {
    /** The part of each defined function in an event of the cache, once one has had a part. */
    byName?: Record<string, Tally>
  }
>

interface Topic extends Tally {
  /** Only where the names are few. */
  readonly byName: Map<string, Tally> | undefined
  /** Replaced, never changed, so a listener may unsubscribe while it is called. */
  listeners: readonly { readonly listener: Listener<never> }[]
}

const topic = (byName?: Map<string, Tally>): Topic => ({ count: 0, totalMs: 0, byName, listeners: [] })
const cacheTopic = () => topic(new Map())

function count(tally: Tally, event: object): void {
  tally.count++
  if ('durationMs' in event) tally.totalMs += event.durationMs as number
}

function tallyOf(byName: Map<string, Tally>, name: string): Tally {
  let tally = byName.get(name)
  if (tally === undefined) byName.set(name, (tally = { count: 0, totalMs: 0 }))
  return tally
}

export class Events {
  private readonly warned = new Set<string>()
  private readonly topics: Record<EventName, Topic> = {
    outage: topic(),
    recovery: topic(),
    'epoch:ended': topic(),
    warning: topic(),
    'cache:hit': cacheTopic(),
    'cache:miss': cacheTopic(),
    'cache:loading': cacheTopic(),
    'cache:load': cacheTopic(),
    'cache:fill-refused': cacheTopic(),
    'cache:degraded': cacheTopic(),
    'cache:guarded': cacheTopic(),
    'cache:write': cacheTopic(),
    'lock:acquired': topic(),
    'lock:released': topic(),
    'lock:timeout': topic(),
    'lock:lost': topic(),
    'leader:error': topic(),
    'limiter:allowed': topic(),
    'limiter:refused': topic(),
  }

  get names(): EventName[] {
    return Object.keys(this.topics) as EventName[]
  }

  on<Name extends EventName>(name: Name, listener: Listener<Name>): () => void {
    const topic = this.topics[name]
    // An object for each call, so that a function that was given twice is stopped once at a time.
    const subscription = { listener }
    topic.listeners = [...topic.listeners, subscription]
    return () => {
      topic.listeners = topic.listeners.filter((other) => other !== subscription)
    }
  }

  /** Returns whether anyone listens. */
  emit<Name extends EventName>(name: Name, event: HoldfastEvents[Name]): boolean {
    const topic = this.topics[name]
    count(topic, event)
    const defined = (event as OfCache).name
    if (topic.byName && defined !== undefined) count(tallyOf(topic.byName, defined), event)
    for (const { listener } of topic.listeners) void this.deliver(name, listener as Listener<Name>, event)
    return topic.listeners.length > 0
  }

  /** Warns once for each `subject`, of which there must be only a bounded number. */
  warn(code: string, message: string, subject = ''): void {
    if (this.isFirst(code + subject) && !this.emit('warning', { code, message })) printWarning(code, message)
  }

  stats(): Stats {
    const tallies = Object.entries(this.topics).map(([name, { count, totalMs, byName }]) => [
      name,
      { count, totalMs, ...(byName?.size && { byName: structuredClone(Object.fromEntries(byName)) }) },
    ])
    return Object.fromEntries(tallies) as Stats
  }

  private async deliver<Name extends EventName>(
    name: Name,
    listener: Listener<Name>,
    event: HoldfastEvents[Name],
  ): Promise<void> {
    try {
      await listener(event)
    } catch (error) {
      if (!this.isFirst(`listener ${name}`)) return
      const reason = error instanceof Error ? error.message : 'not an Error'
      printWarning('HOLDFAST_LISTENER_FAILED', `A listener for '${name}' threw: ${reason}`)
    }
  }

  private isFirst(warning: string): boolean {
    return !this.warned.has(warning) && Boolean(this.warned.add(warning))
  }
}

export function printWarning(code: string, message: string): void {
  process.emitWarning(message, { type: 'HoldfastWarning', code })
}
