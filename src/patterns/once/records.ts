import { slotOfText } from '../../base/key-slot.js'
import type { Client } from '../../client/client.js'
import { flag, text, variants } from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import type { Epoch } from '../../client/topology/epoch.js'
import recordLua from './record.lua'

export const RECORD = defineScript(recordLua, variants({ done: [text], conflict: [], open: [flag] }))
export type Found = ReturnType<typeof RECORD.decode>

/** Part of the stored key layout. They spread the records over a cluster. */
const BUCKETS = 16
const SWEEP_EVERY_MS = 60_000

export interface Subject {
  readonly key: string
  readonly fingerprint: string
}

/** What Redis knows of each key of `once`. `mayHaveRun` rests on this alone, and not on the lock. */
export class Records {
  private readonly seenBuckets = new Set<number>()
  private sweptAt = -Infinity

  constructor(private readonly client: Client) {}

  read(subject: Subject): Promise<Found> {
    this.sweepIfDue()
    return this.send('read', subject, 0, '')
  }

  begin(subject: Subject, lastsMs: number, attempt: string): Promise<Found> {
    return this.send('begin', subject, lastsMs, attempt)
  }

  finish(subject: Subject, keepMs: number, payload: string): Promise<Found> {
    return this.send('finish', subject, keepMs, payload)
  }

  /** A bucket that is seldom used would keep ended records, and start its time of doubt only at its next use. */
  private sweepIfDue(): void {
    const now = this.client.clock.monotonic()
    if (now < this.sweptAt + SWEEP_EVERY_MS) return
    this.sweptAt = now
    for (let bucket = 0; bucket < BUCKETS; bucket++)
      this.send('read', { key: '', fingerprint: '' }, 0, '', bucket).catch(() => {})
  }

  private async send(
    step: 'read' | 'begin' | 'finish',
    { key, fingerprint }: Subject,
    lastsMs: number,
    content: string,
    bucket = slotOfText(key) % BUCKETS,
  ): Promise<Found> {
    const { client } = this
    const tag = `{${bucket.toString(16)}}`
    const records = client.keys.of('once', tag)
    let sentIn!: Epoch
    const args = (epoch: Epoch) => {
      sentIn = epoch
      // Any other server that has no records may have lost them.
      const isNew = client.isDurable && epoch.cause === 'first' && !this.seenBuckets.has(bucket)
      return [epoch.id, Number(isNew), step, key, fingerprint, lastsMs, content]
    }
    const found = await client.write(
      RECORD,
      [records, client.keys.of('once-ends', tag)],
      args,
      step !== 'read',
    )
    this.seenBuckets.add(bucket)
    return found[0] === 'open' && client.epochOf(records)?.id !== sentIn.id ? ['open', true] : found
  }
}
