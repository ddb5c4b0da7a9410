import { stringBytes } from '../../keyspace/value.js'
import type { UndoLog } from '../undo-log.js'
import type { StreamId } from './id.js'
import { IdMap } from './id-map.js'

const GROUP_BYTES = 400
const CONSUMER_BYTES = 200
export const PENDING_BYTES = 100

export interface Consumer {
  readonly name: string
  seenTime: number
  readonly pending: IdMap<PendingEntry>
}

/** An entry that was delivered and is not yet acknowledged. */
export interface PendingEntry {
  readonly id: StreamId
  readonly consumer: Consumer
  readonly deliveryTime: number
  readonly deliveryCount: number
}

/** The values in the order of their names' bytes, as Redis lists groups and consumers. */
export function inNameOrder<T extends { name: string }>(byName: ReadonlyMap<string, T>): T[] {
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1))
}

export class ConsumerGroup {
  readonly pending = new IdMap<PendingEntry>()
  readonly consumers = new Map<string, Consumer>()
  private undo: UndoLog | undefined = undefined

  constructor(
    readonly name: string,
    /** The last id delivered. */
    public lastId: StreamId,
    /** How many entries the stream had been given up to `lastId`, where that is known. */
    public entriesRead: number | undefined,
    /** Tells the stream by how many bytes the group has grown. */
    private readonly grown: (bytes: number) => void,
  ) {
    grown(GROUP_BYTES + stringBytes(name))
  }

  /** The name must be new. */
  addConsumer(name: string, seenTime: number): Consumer {
    const consumer = { name, seenTime, pending: new IdMap<PendingEntry>() }
    this.consumers.set(name, consumer)
    this.undo?.onRollBack(() => this.consumers.delete(name))
    this.grown(CONSUMER_BYTES + stringBytes(name))
    return consumer
  }

  markSeen(consumer: Consumer, now: number): void {
    const { seenTime } = consumer
    consumer.seenTime = now
    this.undo?.onRollBack(() => (consumer.seenTime = seenTime))
  }

  /** Its pending entries go with it. */
  deleteConsumer(consumer: Consumer): void {
    for (const { id } of [...consumer.pending.ascending()]) this.acknowledge(id)
    this.consumers.delete(consumer.name)
    this.undo?.onRollBack(() => this.consumers.set(consumer.name, consumer))
    this.grown(-CONSUMER_BYTES - stringBytes(consumer.name))
  }

  /** Records a delivery, in place of any earlier one of that entry. */
  setPending(entry: PendingEntry): void {
    this.acknowledge(entry.id)
    this.pending.add(entry)
    entry.consumer.pending.add(entry)
    this.undo?.onRollBack(() => this.acknowledge(entry.id))
    this.grown(PENDING_BYTES)
  }

  /** Whether the entry was pending. */
  acknowledge(id: StreamId): boolean {
    const entry = this.pending.get(id)
    if (entry === undefined) return false
    this.pending.delete(id)
    entry.consumer.pending.delete(id)
    this.undo?.onRollBack(() => this.setPending(entry))
    this.grown(-PENDING_BYTES)
    return true
  }

  /** Gives back all the memory that the group has reported. */
  dispose(): void {
    for (const consumer of this.consumers.values()) this.deleteConsumer(consumer)
    this.grown(-GROUP_BYTES - stringBytes(this.name))
  }

  /** The stream restores its own count of bytes. */
  checkpoint(undo: UndoLog): void {
    const { lastId, entriesRead } = this
    this.undo = undo
    undo.onEnd(() => (this.undo = undefined))
    undo.onRollBack(() => Object.assign(this, { lastId, entriesRead }))
  }

  copyInto(group: ConsumerGroup): void {
    for (const { name, seenTime, pending } of this.consumers.values()) {
      const consumer = group.addConsumer(name, seenTime)
      for (const entry of pending.ascending()) group.setPending({ ...entry, consumer })
    }
  }
}
