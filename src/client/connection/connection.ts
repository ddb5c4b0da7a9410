import type { Redis, RedisOptions } from 'ioredis'
import { parseInfo, type InfoFields } from '../../base/info-text.js'
import { isErrorReply } from '../failures.js'
import type { Request, Script } from '../script.js'

/** Makes an unconnected ioredis client for one server, with the given options over the user's. */
export type Dial = (overrides: RedisOptions) => Redis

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

/** One socket, from its handshake to its end. It is never reopened. */
export class Connection {
  readonly redis: Redis
  private readonly sentScripts = new Set<Script>()
  private corkedKeys = 0

  constructor(dial: Dial, onEnd: (reason: Error) => void) {
    this.redis = dial(OVERRIDES)
    // Also reports a refused SELECT, after which ioredis would carry on in database 0.
    this.redis.on('error', onEnd)
    this.redis.on('end', () => onEnd(new Error('the connection was closed')))
  }

  async open(): Promise<InfoFields> {
    await this.redis.connect()
    return parseInfo(await this.redis.info())
  }

  /** `asking` follows a cluster's ASK redirection, which holds for the next command only. */
  send(request: Request, asking: boolean): Promise<unknown> {
    const { operation, keys, args } = request
    if (this.corkedKeys === 0) {
      this.redis.stream.cork()
      process.nextTick(this.uncork)
    }
    this.corkedKeys += keys.length || 1
    if (asking) this.redis.call('asking').catch(() => {})
    const reply =
      typeof operation === 'string'
        ? this.redis.call(operation, [...keys, ...args])
        : this.run(operation, request, asking)
    if (this.corkedKeys >= BATCH_SIZE) this.uncork()
    return reply
  }

  destroy(): void {
    this.redis.disconnect()
    // `disconnect` only half-closes, and a frozen peer never answers that. There is no stream while dialling.
    ;(this.redis.stream as Redis['stream'] | undefined)?.destroy()
  }

  // A script's first use carries its source: a retry after NOSCRIPT would run behind later commands.
  private run(script: Script, request: Request, asking: boolean): Promise<unknown> {
    const { keys, args } = request
    if (!this.sentScripts.has(script)) {
      this.sentScripts.add(script)
      return this.redis.call('eval', [script.source, keys.length, ...keys, ...args])
    }
    return this.redis.call('evalsha', [script.sha, keys.length, ...keys, ...args]).catch((error: unknown) => {
      if (!isErrorReply(error) || !error.message.startsWith('NOSCRIPT')) throw error
      this.sentScripts.clear()
      return this.send(request, asking)
    })
  }

  private readonly uncork = (): void => {
    if (this.corkedKeys === 0) return
    this.corkedKeys = 0
    this.redis.stream.uncork()
  }
}
