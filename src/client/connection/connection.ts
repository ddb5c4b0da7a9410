import type { Socket } from 'node:net'
import type { Redis, RedisOptions } from 'ioredis'
import { closed, isErrorReply } from '../failures.js'
import type { Argument, Operation, Script } from '../script.js'
import type { Turn } from '../turn.js'
import { issue } from './issue.js'

/** Makes an unconnected ioredis client for one server, with today's credentials and the given options over the user's. */
export type Dial = (overrides: RedisOptions) => Promise<Redis>

// Holdfast decides when to reconnect, how long to wait and what is safe to send twice.
const OVERRIDES: RedisOptions = {
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  maxRetriesPerRequest: 0,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  connectTimeout: 0,
  disconnectTimeout: 0,
  // The key layout adds the prefix, since ioredis leaves it off channels.
  keyPrefix: '',
  stringNumbers: false,
  replyMapping: 'legacy',
  readOnly: false,
  monitor: false,
  // A hand-over would swap the socket between a write and its WAIT.
  maintNotifications: 'disabled',
}

/** Sent in one write. More would leave Redis idle while we prepare them, and us idle while it answers. */
export const BATCH_SIZE = 32

export interface ConnectionObserver {
  /** The socket is connected. A frozen server's kernel does that too. */
  connected?(): void
  /** Something has arrived, if only a part of a reply. */
  heard?(): void
  ended(reason: Error): void
}

/** One socket, from its dial to its end. It is never reopened. */
export class Connection {
  private redis: Redis | undefined
  private readonly sentScripts = new Set<string>()
  private corkedKeys = 0
  private isDestroyed = false
  private keepsAlive = false

  constructor(
    private readonly turn: Turn,
    private readonly observer: ConnectionObserver,
  ) {}

  /** `host:port`, as it was dialled. */
  get address(): string {
    return `${this.redis?.options.host}:${this.redis?.options.port}`
  }

  /** False from the moment that the socket has closed, which ioredis reports only later. */
  get isWritable(): boolean {
    return this.redis?.stream?.writable ?? false
  }

  async open(dial: Dial): Promise<void> {
    const redis = await dial(OVERRIDES)
    if (this.isDestroyed) throw closed()
    this.redis = redis
    redis.once('connect', () => {
      redis.stream.on('data', () => this.observer.heard?.())
      this.keepAlive(this.keepsAlive)
      this.observer.connected?.()
    })
    // Also reports a refused SELECT, after which ioredis would carry on in database 0.
    redis.on('error', (error) => this.observer.ended(error))
    redis.on('end', () => this.observer.ended(new Error('the connection was closed')))
    await redis.connect()
  }

  /** Gives the decoded reply, and rejects with ioredis's error for an error reply. */
  async call<Reply>(
    operation: Operation<Reply>,
    keys: readonly string[] = [],
    args: readonly Argument[] = [],
  ): Promise<Reply> {
    try {
      return operation.decode(await this.send(operation, keys, args, false))
    } catch (error) {
      if (!this.noteLostScripts(error)) throw error
      return await this.call(operation, keys, args)
    }
  }

  /** `asking` follows a cluster's ASK redirection, which holds for the next command only. */
  send(
    operation: Operation,
    keys: readonly string[],
    args: readonly Argument[],
    asking: boolean,
  ): Promise<unknown> {
    const redis = this.redis!
    const isIdle = redis.commandQueue.length === 0
    // An urgent command on an idle connection has nothing to share a write with, so it goes at once.
    if (!isIdle || !operation.isUrgent) this.cork(keys.length || 1, isIdle)
    if (asking) redis.call('asking').catch(() => {})
    let reply: Promise<unknown>
    if ('sha' in operation) reply = this.run(operation, keys, args)
    else if (keys.length > 0) reply = issue(redis, operation.name, [...keys, ...args])
    else reply = redis.call(operation.name, [...args])
    if (this.corkedKeys >= BATCH_SIZE) this.uncork()
    return reply
  }

  /** Gives whether the error is NOSCRIPT. The script did not run then, and carries its source when it is sent again. */
  noteLostScripts(error: unknown): boolean {
    const areLost = isErrorReply(error) && error.message.startsWith('NOSCRIPT')
    if (areLost) this.sentScripts.clear()
    return areLost
  }

  onMessage(listener: (channel: string, text: string) => void): void {
    this.redis!.on('message', listener)
  }

  /** Whether the socket keeps the process alive. A stream to an engine in the process never does. */
  keepAlive(keepsAlive: boolean): void {
    this.keepsAlive = keepsAlive
    const socket: Partial<Socket> | undefined = this.redis?.stream
    if (keepsAlive) socket?.ref?.()
    else socket?.unref?.()
  }

  destroy(): void {
    this.isDestroyed = true
    this.redis?.disconnect()
    // `disconnect` only half-closes, and a frozen peer never answers that. There is no stream while dialling.
    this.redis?.stream?.destroy()
  }

  // A script's first use carries its source: a retry after NOSCRIPT would run behind later commands.
  private run(script: Script, keys: readonly string[], args: readonly Argument[]): Promise<unknown> {
    const redis = this.redis!
    if (this.sentScripts.has(script.sha))
      return issue(redis, 'evalsha', [script.sha, keys.length, ...keys, ...args])
    this.sentScripts.add(script.sha)
    return redis.call('eval', [script.source, keys.length, ...keys, ...args])
  }

  /** An idle connection waits only for the rest of the tick, so that a release and the next acquisition share a write. */
  private cork(keyCount: number, isIdle: boolean): void {
    if (this.corkedKeys === 0) {
      this.redis!.stream.cork()
      if (isIdle) process.nextTick(this.uncork)
      else this.turn.atEnd(this.uncork)
    }
    this.corkedKeys += keyCount
  }

  private readonly uncork = (): void => {
    if (this.corkedKeys === 0) return
    this.corkedKeys = 0
    this.redis!.stream.uncork()
  }
}
