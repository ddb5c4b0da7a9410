import { compileGlob, globBytes } from '../glob.js'
import { registrationBytes, sumOf } from '../keyspace/weights.js'
import { push } from '../resp/reply.js'
import { SetMap } from '../structures/set-map.js'
import type { UndoLog } from '../structures/undo-log.js'
import type { Session } from './session.js'

export const SUBSCRIPTION_KINDS = ['channel', 'pattern', 'shard'] as const
export type SubscriptionKind = (typeof SUBSCRIPTION_KINDS)[number]

const bytesOf = (kind: SubscriptionKind, name: string) =>
  registrationBytes(name) + (kind === 'pattern' ? globBytes(name) : 0)

/** Subscriptions of one kind, from both sides. */
class Subscriptions {
  readonly byName = new SetMap<string, Session>()
  readonly bySession = new SetMap<Session, string>()

  has(session: Session, name: string): boolean {
    return this.bySession.get(session)?.has(name) ?? false
  }

  countOf(session: Session): number {
    return this.bySession.get(session)?.size ?? 0
  }
}

export class PubSub {
  readonly channel = new Subscriptions()
  readonly pattern = new Subscriptions()
  readonly shard = new Subscriptions()
  /** Told of what clients publish, for a cluster to pass on. */
  onPublish: ((channel: string, message: string, isSharded: boolean) => void) | undefined
  private readonly matchers = new Map<string, (channel: string) => boolean>()

  constructor(private readonly undo: UndoLog) {}

  /** Throws `OOM` unless all of these fit, so that a command subscribes to all of its names or to none. */
  requireRoom(session: Session, kind: SubscriptionKind, names: readonly string[]): void {
    session.account.require(sumOf(names, (name) => (this[kind].has(session, name) ? 0 : bytesOf(kind, name))))
  }

  /** To follow `requireRoom`. */
  subscribe(session: Session, kind: SubscriptionKind, name: string): void {
    if (this[kind].has(session, name)) return
    session.account.add(bytesOf(kind, name))
    this[kind].byName.add(name, session)
    this[kind].bySession.add(session, name)
    if (kind === 'pattern' && !this.matchers.has(name)) this.matchers.set(name, compileGlob(name))
    session.isSubscriber = true
  }

  unsubscribe(session: Session, kind: SubscriptionKind, name: string): void {
    if (!this[kind].has(session, name)) return
    session.account.release(bytesOf(kind, name))
    this[kind].byName.remove(name, session)
    this[kind].bySession.remove(session, name)
    if (kind === 'pattern' && !this.pattern.byName.has(name)) this.matchers.delete(name)
    session.isSubscriber = this.countOf(session, 'channel') + this.countOf(session, 'shard') > 0
  }

  unsubscribeAll(session: Session): void {
    for (const kind of SUBSCRIPTION_KINDS) {
      for (const name of this[kind].bySession.get(session) ?? []) this.unsubscribe(session, kind, name)
    }
  }

  /** The count that a confirmation carries: channels and patterns go together, shard channels apart. */
  countOf(session: Session, kind: SubscriptionKind): number {
    if (kind === 'shard') return this.shard.countOf(session)
    return this.channel.countOf(session) + this.pattern.countOf(session)
  }

  /** Gives the number of deliveries. */
  publish(channel: string, message: string): number {
    let deliveries = deliver(this.undo, this.channel.byName.get(channel), ['message', channel, message])
    for (const [pattern, matches] of this.matchers) {
      if (!matches(channel)) continue
      deliveries += deliver(this.undo, this.pattern.byName.get(pattern), [
        'pmessage',
        pattern,
        channel,
        message,
      ])
    }
    return deliveries
  }

  publishShard(channel: string, message: string): number {
    return deliver(this.undo, this.shard.byName.get(channel), ['smessage', channel, message])
  }
}

function deliver(undo: UndoLog, sessions: ReadonlySet<Session> | undefined, items: string[]): number {
  if (sessions === undefined) return 0
  const { size } = sessions
  const message = push(items)
  undo.whenCommitted(() => sessions.forEach((session) => session.send(message)))
  return size
}
