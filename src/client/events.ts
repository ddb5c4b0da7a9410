import type { HoldfastError } from '../base/errors.js'
import type { EpochCause } from './topology/epoch.js'

/** What `on` can listen to. No event carries a cached value or a password. */
export interface HoldfastEvents {
  /** A server stopped answering or serving. */
  outage: { server: string; error: HoldfastError }
  recovery: { server: string; durationMs: number }
  /** A server may have lost writes that it had acknowledged. */
  'epoch:ended': { server: string; cause: EpochCause }
  /** Something needs a person's attention. With no listener it is a process warning. */
  warning: { code: string; message: string }

  'cache:hit': { key: string; tier: 'shared' | 'local' }
  'cache:miss': { key: string }
  /** A loader ended. `cache.many` loads several keys in one call. */
  'cache:load': { keys: readonly string[]; durationMs: number; failed: boolean }
  /** A loaded value was not stored, because a write or another loader came between. */
  'cache:fill-refused': { key: string }
  /** The loader failed, and the caller got an expired value or the fallback instead. */
  'cache:degraded': { key: string; served: 'stale' | 'fallback'; error: unknown }
  /** The Bloom guard turned a key away. */
  'cache:guarded': { key: string }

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
export type Stats = Record<EventName, Tally>

interface Topic extends Tally {
  /** Replaced, never changed, so a listener may unsubscribe while it is called. */
  listeners: readonly { readonly listener: Listener<never> }[]
}

const topic = (): Topic => ({ count: 0, totalMs: 0, listeners: [] })

export class Events {
  private readonly warned = new Set<string>()
  private readonly topics: Record<EventName, Topic> = {
    outage: topic(),
    recovery: topic(),
    'epoch:ended': topic(),
    warning: topic(),
    'cache:hit': topic(),
    'cache:miss': topic(),
    'cache:load': topic(),
    'cache:fill-refused': topic(),
    'cache:degraded': topic(),
    'cache:guarded': topic(),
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
    topic.count++
    if ('durationMs' in event) topic.totalMs += event.durationMs
    for (const { listener } of topic.listeners) void this.deliver(name, listener as Listener<Name>, event)
    return topic.listeners.length > 0
  }

  /** Warns once for each `subject`, of which there must be only a bounded number. */
  warn(code: string, message: string, subject = ''): void {
    if (this.isFirst(code + subject) && !this.emit('warning', { code, message })) printWarning(code, message)
  }

  stats(): Stats {
    const tallies = Object.entries(this.topics).map(([name, { count, totalMs }]) => [
      name,
      { count, totalMs },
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
