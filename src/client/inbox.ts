import type { Clock } from '../base/clock.js'
import { LinkedList, type ListNode } from '../base/linked-list.js'
import { wait } from '../base/wait.js'
import type { Messages } from './messages.js'

/** One caller's place in the inbox. Open it before the command that may make it wait, or a wake-up could pass it by. */
export class Waiter {
  private unread: string | undefined
  private wakeSleeper: (() => void) | undefined

  constructor(
    private readonly clock: Clock,
    private readonly beforeSleep: () => void,
    /** Gives up the place. */
    readonly close: () => void,
  ) {}

  /**
   * Resolves with the next message, at once if one is unread; with `''` when messages may have been lost; and with
   * `undefined` after `timeoutMs` or when one of the signals aborts. It never rejects.
   */
  async next(timeoutMs: number, ...signals: (AbortSignal | undefined)[]): Promise<string | undefined> {
    this.beforeSleep()
    if (this.unread === undefined) {
      await wait<void>(this.clock, timeoutMs, signals, (resume) => {
        this.wakeSleeper = resume
        return () => (this.wakeSleeper = undefined)
      })
    }
    const message = this.unread
    this.unread = undefined
    return message
  }

  wake(message = ''): void {
    // A real message is worth more than the hint that one may have been lost.
    this.unread = message || (this.unread ?? '')
    this.wakeSleeper?.()
  }
}

interface Place {
  readonly id: string
  readonly waiter: Waiter
  /** While it is among the recent ones. */
  node: ListNode<Place> | undefined
}

/**
 * Wake-ups for the callers of one instance, on a channel of its own. A script wakes the waiter `<instance>.<n>` by
 * publishing `<instance>.<n> <message>` to `channelPrefix + <instance>`.
 */
export class Inbox {
  private readonly byId = new Map<string, Waiter>()
  /** Those opened since the last message. Most close before the next, and so never cost an entry in the Map. */
  private readonly recent = new LinkedList<Place>()
  private readonly channel: string
  private hasSubscribed = false

  constructor(
    private readonly clock: Clock,
    private readonly messages: Pick<Messages, 'subscribe' | 'isListening' | 'isRefused'>,
    readonly channelPrefix: string,
    instanceId: string,
  ) {
    this.channel = channelPrefix + instanceId
  }

  /** The server carries no messages for this user, so waiters must poll. */
  get isDeaf(): boolean {
    return this.messages.isRefused
  }

  /** `id` comes from `client.nextId()`. Costs no command: the subscription is made when a waiter first sleeps. */
  open(id: string): Waiter {
    const waiter = new Waiter(this.clock, this.listen, () => this.close(place))
    const place: Place = { id, waiter, node: undefined }
    place.node = this.recent.push(place)
    return waiter
  }

  /** Has every waiter look again. */
  wakeAll(): void {
    for (const waiter of this.waiters().values()) waiter.wake()
  }

  private close(place: Place): void {
    if (place.node) this.recent.remove(place.node)
    else this.byId.delete(place.id)
    place.node = undefined
  }

  private waiters(): ReadonlyMap<string, Waiter> {
    for (let place; (place = this.recent.shift()); place.node = undefined)
      this.byId.set(place.id, place.waiter)
    return this.byId
  }

  private readonly listen = (): void => {
    if (this.hasSubscribed) return void this.messages.isListening(this.channel)
    this.hasSubscribed = true
    this.messages.subscribe(this.channel, {
      message: (text) => {
        const [id = ''] = text.split(' ', 1)
        this.waiters()
          .get(id)
          ?.wake(text.slice(id.length + 1))
      },
      subscribed: () => this.wakeAll(),
    })
  }
}
