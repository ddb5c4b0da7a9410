import type { Context } from '../../dispatch/context.js'
import { excerpt } from '../../errors.js'
import type { Changed, Database } from '../../keyspace/database.js'
import { ReplyError } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import type { Consumer, ConsumerGroup, PendingEntry } from '../../structures/stream/consumer-group.js'
import type { StreamId } from '../../structures/stream/id.js'
import { formatId } from '../../structures/stream/id.js'

/** What V8 takes for a queued XCLAIM beside its three names. */
const CLAIM_BYTES = 700

export const noSuchKeyOrGroup = (key: string, group: string, detail = '') =>
  new ReplyError(`NOGROUP No such key '${excerpt(key)}' or consumer group '${excerpt(group)}'${detail}`)

export const noSuchGroup = (key: string, group: string) =>
  new ReplyError(`NOGROUP No such consumer group '${excerpt(group)}' for key name '${excerpt(key)}'`)

export function readGroup(db: Database, key: string, name: string): ConsumerGroup {
  const group = db.read(key, StreamValue)?.groups.get(name)
  if (group === undefined) throw noSuchKeyOrGroup(key, name)
  return group
}

/**
 * Changes a group on behalf of one consumer. What a read or a claim does depends on the time, so each change
 * goes out as a command that states its outcome.
 */
export class GroupWriter {
  readonly group: ConsumerGroup
  private consumer: Consumer | undefined

  private constructor(
    private readonly context: Context,
    private readonly names: { key: string; group: string; consumer: string },
    readonly stream: StreamValue,
    private readonly changed: Changed,
  ) {
    this.group = stream.groups.get(names.group)!
  }

  /** The group must exist. */
  static open<R>(context: Context, names: GroupWriter['names'], write: (writer: GroupWriter) => R): R {
    return context.db.update(names.key, StreamValue, (stream, changed) =>
      write(new GroupWriter(context, names, stream, changed)),
    )!
  }

  /** The consumer, made if it is new, and marked as seen now. */
  meetConsumer(): Consumer {
    const { key, group, consumer: name } = this.names
    this.consumer ??= this.group.consumers.get(name)
    if (this.consumer === undefined) {
      this.consumer = this.group.addConsumer(name, this.context.now)
      this.changed('xgroup-createconsumer', 1, false)
      this.context.propagateAs('XGROUP', 'CREATECONSUMER', key, group, name)
    }
    this.group.markSeen(this.consumer, this.context.now)
    return this.consumer
  }

  /** Refuses to assign so many entries if a replica or a restart could not queue their effects. */
  requireRoomToAssign(count: number): void {
    const { memory, isPropagating } = this.context
    const { key, group, consumer } = this.names
    if (isPropagating) memory.requireRoom(count * (CLAIM_BYTES + key.length + group.length + consumer.length))
    else memory.requireRoomForItems(count)
  }

  /** Makes the entry, which must be in the stream, pending for the consumer. */
  assign({ id, deliveryTime, deliveryCount }: Omit<PendingEntry, 'consumer'>): void {
    const { key, group, consumer } = this.names
    this.group.setPending({ id, consumer: this.meetConsumer(), deliveryTime, deliveryCount })
    const options = ['TIME', String(deliveryTime), 'RETRYCOUNT', String(deliveryCount), 'FORCE', 'JUSTID']
    this.record(['XCLAIM', key, group, consumer, '0', formatId(id), ...options])
  }

  /** Drops the pending entry, if there is one. */
  forget(id: StreamId): void {
    if (this.group.acknowledge(id)) this.record(['XACK', this.names.key, this.names.group, formatId(id)])
  }

  /** To be called once the group's `lastId` has moved. */
  recordPosition(): void {
    const { name, lastId, entriesRead = -1 } = this.group
    this.record([
      'XGROUP',
      'SETID',
      this.names.key,
      name,
      formatId(lastId),
      'ENTRIESREAD',
      String(entriesRead),
    ])
  }

  private record(effect: string[]): void {
    this.changed()
    this.context.propagate(effect)
  }
}
