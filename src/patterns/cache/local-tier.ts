import { LRUCache } from 'lru-cache'
import type { Client } from '../../client/client.js'
import {
  carriesTags,
  changesChannel,
  entryNameOf,
  refreshInMs,
  writtenKeyOf,
  type Entry,
  type Target,
} from './entry.js'
import type { CachedRead } from './store.js'

/** Taken before a read is sent, to tell whether a change may have passed its reply. */
export interface Moment {
  readonly at: number
  readonly changes: number
}

interface Copy extends CachedRead {
  readonly readAt: number
}

/** What a copy costs beside its text: the objects around it and its place in the cache. */
const COPY_OVERHEAD_BYTES = 200
const MOST_REMEMBERED_CHANGES = 10_000

/** No Redis key of an entry or a tag starts with this. */
const CLEARED = '\0cleared '
export const clearedMessage = (prefix: string) => CLEARED + prefix

/** Copies of entries in this process, kept in step by the messages that every writer publishes. */
export class LocalTier {
  private readonly channel: string
  private readonly copies: LRUCache<string, Copy>
  private readonly dependents = new Map<string, Set<string>>()
  private readonly lastChanges = new Map<string, number>()
  private changes = 0
  /** Changes up to this one are no longer known by key. */
  private forgottenChanges = 0
  private isInUse = false

  constructor(
    private readonly client: Client,
    maxBytes: number,
  ) {
    this.channel = changesChannel(client.keys)
    this.copies = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ entry }, key) =>
        COPY_OVERHEAD_BYTES * (1 + entry.dependencies.length) + 2 * (key.length + entry.payload.length),
      dispose: (copy, key) => this.unindex(key, copy),
    })
  }

  /** Whether changes are being heard. If not, a copy is only good for when Redis cannot be asked. */
  get isInStep(): boolean {
    return this.isInUse && this.client.messages.isListening(this.channel)
  }

  /** A copy ends when the shared entry expires for this reader, or is due for a refresh. */
  get({ entryKey, tags, policy }: Target): Entry | undefined {
    const copy = this.copies.get(entryKey)
    if (copy === undefined || !carriesTags(copy.entry, tags)) return undefined
    const lastsMs = Math.min(policy.localMs, copy.freshForMs, refreshInMs(copy, policy))
    return this.client.clock.monotonic() < copy.readAt + lastsMs ? copy.entry : undefined
  }

  now(): Moment {
    if (!this.isInUse) this.listen()
    return { at: this.client.clock.monotonic(), changes: this.changes }
  }

  keep({ entryKey }: Target, { entry, ageMs, freshForMs }: CachedRead, sent: Moment): void {
    const sources = entry.dependencies.map(writtenKeyOf)
    const hasChanged = (key: string) => (this.lastChanges.get(key) ?? this.forgottenChanges) > sent.changes
    if (!this.isInStep || hasChanged(entryKey) || sources.some(hasChanged)) return
    this.copies.set(entryKey, { entry, ageMs, freshForMs, readAt: sent.at })
    if (!this.copies.has(entryKey)) return
    for (const source of sources)
      this.dependents.set(source, (this.dependents.get(source) ?? new Set<string>()).add(entryKey))
  }

  /** Takes the Redis key of an entry or of a tag. */
  changed(key: string): void {
    if (!this.isInUse) return
    if (this.lastChanges.size >= MOST_REMEMBERED_CHANGES) this.forgetChanges()
    this.lastChanges.set(key, ++this.changes)
    this.copies.delete(key)
    for (const dependent of this.dependents.get(key) ?? []) this.copies.delete(dependent)
  }

  /** Takes what `changed` does, or a `clearedMessage`. */
  hear(message: string): void {
    if (!message.startsWith(CLEARED)) return this.changed(message)
    const prefix = message.slice(CLEARED.length)
    for (const key of [...this.copies.keys(), ...this.dependents.keys()])
      if (entryNameOf(this.client.keys, key)?.key.startsWith(prefix)) this.changed(key)
    this.forgetChanges()
  }

  private listen(): void {
    this.isInUse = true
    this.client.messages.subscribe(this.channel, {
      message: (message) => this.hear(message),
      subscribed: () => {
        this.copies.clear()
        this.forgetChanges()
      },
    })
  }

  private forgetChanges(): void {
    this.lastChanges.clear()
    this.forgottenChanges = ++this.changes
  }

  private unindex(key: string, { entry }: Copy): void {
    for (const source of entry.dependencies.map(writtenKeyOf)) {
      const keys = this.dependents.get(source)
      if (keys?.delete(key) && keys.size === 0) this.dependents.delete(source)
    }
  }
}
