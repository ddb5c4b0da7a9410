import { LRUCache } from 'lru-cache'
import type { Client } from '../../client/client.js'
import { carriesTags, type TagVersion } from './entry.js'
import type { Policy } from './policy.js'
import { changesChannel, entryKey, tagKey } from './state.js'

/** Taken before a read is sent, to tell whether a change may have passed its reply. */
export interface Moment {
  readonly at: number
  readonly changes: number
}

export interface Stored {
  readonly payload: string
  readonly tags: readonly TagVersion[]
}

interface Copy extends Stored {
  readonly readAt: number
  /** When the shared entry expires, or is due for a refresh. */
  readonly endsAt: number
}

/** What a copy costs beside its text: the objects around it and its place in the cache. */
const COPY_OVERHEAD_BYTES = 200
const MOST_REMEMBERED_CHANGES = 10_000

/** Copies of entries in this process, kept in step by the messages that every writer publishes. */
export class LocalTier {
  private readonly channel: string
  private readonly entryPrefix: string
  private readonly copies: LRUCache<string, Copy>
  private readonly keysByTag = new Map<string, Set<string>>()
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
    this.entryPrefix = entryKey(client.keys, '')
    this.copies = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ payload, tags }, key) =>
        COPY_OVERHEAD_BYTES * (1 + tags.length) + 2 * (key.length + payload.length),
      dispose: (copy, key) => this.unindex(key, copy),
    })
  }

  /** Whether changes are being heard. If not, a copy is only good for when Redis cannot be asked. */
  get isInStep(): boolean {
    return this.isInUse && this.client.messages.isListening(this.channel)
  }

  get(key: string, { localMs, tags }: Policy): string | undefined {
    const copy = this.copies.get(key)
    if (copy === undefined) return undefined
    const now = this.client.clock.monotonic()
    return now < copy.endsAt && now < copy.readAt + localMs && carriesTags(copy.tags, tags)
      ? copy.payload
      : undefined
  }

  now(): Moment {
    if (!this.isInUse) this.listen()
    return { at: this.client.clock.monotonic(), changes: this.changes }
  }

  /** `lastsMs` is what was left of the shared entry, by a read that was sent at `sent`. */
  keep(key: string, { payload, tags }: Stored, lastsMs: number, sent: Moment): void {
    const tagKeys = tags.map(([name]) => tagKey(this.client.keys, name))
    const hasChanged = (redisKey: string) =>
      (this.lastChanges.get(redisKey) ?? this.forgottenChanges) > sent.changes
    if (!this.isInStep || hasChanged(this.entryPrefix + key) || tagKeys.some(hasChanged)) return
    this.copies.set(key, { payload, tags, readAt: sent.at, endsAt: sent.at + lastsMs })
    if (!this.copies.has(key)) return
    for (const tag of tagKeys)
      this.keysByTag.set(tag, (this.keysByTag.get(tag) ?? new Set<string>()).add(key))
  }

  /** Takes the Redis key of an entry or of a tag. */
  changed(redisKey: string): void {
    if (!this.isInUse) return
    if (this.lastChanges.size >= MOST_REMEMBERED_CHANGES) this.forgetChanges()
    this.lastChanges.set(redisKey, ++this.changes)
    if (redisKey.startsWith(this.entryPrefix)) this.copies.delete(redisKey.slice(this.entryPrefix.length))
    for (const key of this.keysByTag.get(redisKey) ?? []) this.copies.delete(key)
  }

  private listen(): void {
    this.isInUse = true
    this.client.messages.subscribe(this.channel, {
      message: (redisKey) => this.changed(redisKey),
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

  private unindex(key: string, { tags }: Copy): void {
    for (const [name] of tags) {
      const tag = tagKey(this.client.keys, name)
      const keys = this.keysByTag.get(tag)
      if (keys?.delete(key) && keys.size === 0) this.keysByTag.delete(tag)
    }
  }
}
