import type { Charges } from '../keyspace/budget.js'
import { registrationBytes, sumOf } from '../keyspace/weights.js'
import { ReplyError } from '../resp/reply.js'
import type { Session } from '../session/session.js'
import { SetMap } from '../structures/set-map.js'
import type { Tracker } from './tracker.js'

/** Refuses prefixes of which one begins with another, since a key would then be announced twice. */
export function requireDisjoint(existing: readonly string[], given: readonly string[]): void {
  // Once sorted, all that begin with a prefix follow it directly.
  const overlapping = new Set<string>()
  let shortest: string | undefined
  for (const prefix of [...existing, ...given].sort()) {
    if (shortest !== undefined && prefix.startsWith(shortest)) overlapping.add(shortest).add(prefix)
    else shortest = prefix
  }
  const at = given.findIndex((prefix) => overlapping.has(prefix))
  if (at < 0) return
  const prefix = given[at]!
  const overlaps = (other: string) => other.startsWith(prefix) || prefix.startsWith(other)
  const old = existing.find(overlaps)
  const other =
    old === undefined
      ? `another provided prefix '${given.slice(at + 1).find(overlaps)}'`
      : `an existing prefix '${old}'`
  throw new ReplyError(
    `ERR Prefix '${prefix}' overlaps with ${other}. Prefixes for a single client must not overlap.`,
  )
}

/** Tracking in BCAST mode: the changes of one turn go out together, in one message for each prefix. */
export class Broadcasts {
  private readonly listeners = new SetMap<string, Tracker>()
  /** By prefix: the keys that changed, each with its last writer. */
  private readonly changes = new Map<string, Map<string, Session | undefined>>()

  constructor(private readonly shared: Charges) {}

  get prefixCount(): number {
    return this.listeners.size
  }

  get isDue(): boolean {
    return this.changes.size > 0
  }

  /** Adds all, or throws `OOM`. */
  add(tracker: Tracker, prefixes: readonly string[]): void {
    const added = prefixes.filter((prefix) => !tracker.prefixes.has(prefix))
    this.shared.take(sumOf(added, registrationBytes))
    for (const prefix of added) {
      tracker.prefixes.add(prefix)
      this.listeners.add(prefix, tracker)
    }
  }

  remove(tracker: Tracker): void {
    for (const prefix of tracker.prefixes) {
      this.listeners.remove(prefix, tracker)
      this.shared.release(registrationBytes(prefix))
      if (!this.listeners.has(prefix)) this.changes.delete(prefix)
    }
  }

  note(key: string, writer: Session | undefined): void {
    for (const prefix of this.listeners.keys()) {
      if (!key.startsWith(prefix)) continue
      const changed = this.changes.get(prefix) ?? new Map<string, Session | undefined>()
      this.changes.set(prefix, changed.set(key, writer))
    }
  }

  send(): void {
    for (const prefix of [...this.changes.keys()].sort()) {
      const changed = this.changes.get(prefix)!
      const all = [...changed.keys()].sort()
      for (const tracker of this.listeners.get(prefix)!) {
        const keys = tracker.options.noLoop ? all.filter((key) => changed.get(key) !== tracker.session) : all
        if (keys.length > 0) tracker.invalidate(keys)
      }
    }
    this.changes.clear()
  }
}
