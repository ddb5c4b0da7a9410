import type { EventEmitter } from 'node:events'
import { badArgument } from '../base/arguments.js'
import type { Database } from './database.js'
import type { Message, Session } from './session.js'

/** A `Pool` of `pg`. It is named by its shape, so that an app on PGlite needs neither `pg` nor its types. */
export interface PgPool {
  readonly totalCount: number
  connect(): Promise<unknown>
  end(): Promise<void>
}

interface PoolClient {
  readonly connection: EventEmitter
}

type Event = Parameters<EventEmitter['emit']>

interface Result {
  rows: unknown[][]
}

interface Pool extends PgPool, EventEmitter {
  readonly constructor: new (options: object) => Pool
  readonly options: { password?: unknown; query_timeout?: number }
  readonly Client: { prototype: object }
  readonly ending: boolean
  readonly _clients: readonly PoolClient[]
  readonly _idle: readonly { client: PoolClient }[]
  query(config: object): Promise<Result[]>
}

/** A connection that has died without a word is given up after this long. */
const TIMEOUT_MS = 5000
const AS_TEXT = { getTypeParser: () => String }

export const isPool = (value: unknown) => Array.isArray((value as Pool | undefined)?._clients)

/** Under a serializable default, reading the change table could make a writer's commit fail. */
async function query(pool: Pool, sql: string): Promise<string | undefined> {
  const text = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ${sql}`
  const results = await pool.query({ text, rowMode: 'array', types: AS_TEXT })
  return results.at(-1)?.rows[0]?.[0] as string | undefined
}

/**
 * `pg` ends a query on the server's ReadyForQuery, whether its caller has a promise, a callback, a cursor or a COPY
 * stream. So that message is held back, and those behind it.
 */
function holdBack(connection: EventEmitter, session: Session, closed: AbortSignal): void {
  const emit = connection.emit.bind(connection)
  let held: Event[] | undefined

  function intercept(...event: Event): boolean {
    if (held) return held.push(event) > 0
    const [name, message] = event as [string, Message | undefined]
    if (closed.aborted || name !== message?.name) return emit(...event)
    session.observe(message)
    const settling = name === 'readyForQuery' ? session.settle() : undefined
    if (settling === undefined) return emit(...event)
    const behind: Event[] = (held = [])
    void settling.then(() => {
      held = undefined
      emit(...event)
      for (const each of behind) intercept(...each)
    })
    return true
  }
  connection.emit = intercept
}

export function openPool(given: PgPool): Database {
  const pool = given as Pool
  if (!('_attachListeners' in pool.Client.prototype))
    throw badArgument('pool', "a Pool of pg's JavaScript client, not of pg-native", pool)
  const own = new pool.constructor({
    ...pool.options,
    // It is not enumerable.
    password: pool.options.password,
    max: 1,
    min: 0,
    idleTimeoutMillis: 10_000,
    allowExitOnIdle: true,
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
  })
  // The next query dials again, and reports what is wrong.
  own.on('error', () => {})
  const closing = new AbortController()

  return {
    isEmbedded: false,
    get hasEnded() {
      return pool.ending
    },
    patienceMs: (pool.options.query_timeout || Infinity) / 2,
    queryAsApp: (sql) => query(pool, sql),
    query: (sql) => query(own, sql),
    watch(openSession) {
      const watched = new WeakSet<PoolClient>()
      function watch(client: PoolClient, isInUse = false) {
        if (watched.has(client)) return
        watched.add(client)
        const session = openSession()
        if (isInUse) session.noteUnannounced()
        holdBack(client.connection, session, closing.signal)
      }
      for (const client of pool._clients) watch(client, !pool._idle.some((idle) => idle.client === client))
      pool.on('acquire', watch)
      closing.signal.addEventListener('abort', () => pool.off('acquire', watch))
    },
    async close() {
      closing.abort()
      await own.end()
    },
  }
}
