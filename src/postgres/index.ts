import { badArgument, optionalBoolean, requireOptions } from '../base/arguments.js'
import { parseDuration, type Duration } from '../base/duration.js'
import { hasCode } from '../base/errors.js'
import { closed } from '../client/failures.js'
import type { Cache } from '../patterns/cache/api.js'
import { internalsOf } from '../patterns/cache/cache.js'
import { Follower } from './follower.js'
import { DEFAULT_SCHEMA, parsePath, requireIdentifier, requireSchema, type Declaration } from './names.js'
import { endOwnWrites } from './own-writes.js'
import { isPglite, openPglite, type PgLite } from './pglite.js'
import { isPool, openPool, type PgPool } from './pool.js'
import { Session } from './session.js'
import { classify, setUp } from './setup.js'
import { Tags } from './tags.js'

export type { PgLite, PgPool }

/**
 * For each table, as `'table'` or `'schema.table'`, the columns by which reads name its rows. Letter case counts. A bare
 * name is found by the pool's search path at the start. A name with a dot or a double quote goes in double quotes.
 * A domain counts as its base type, and text with a nondeterministic collation is refused.
 */
export type ColumnsByTable = Readonly<Record<string, readonly string[]>>

export type ColumnValue = string | number | bigint | boolean | Uint8Array | null

/** A value for at least one of the columns. */
export type Where<Column extends string> = {
  [Given in Column]: Record<Given, ColumnValue> & Partial<Record<Column, ColumnValue>>
}[Column]

export interface FollowOptions {
  /** Runs the migration where it is missing, which takes the tables' owner. Default: `false`. */
  install?: boolean
  /**
   * No read gives a value that was replaced longer ago than this. At least `'100ms'`. Default: `'1s'`. Processes with
   * different values do not share entries.
   */
  maxLag?: Duration
  /** How far the database's replicas may lag, as for `cache.invalidate`. Default: `'1s'`. */
  delay?: Duration
  /**
   * The schema of the change table and the functions. Default: `'holdfast'`. One that every role may use, such as
   * `public`, is refused.
   */
  schema?: string
}

/** Each call works detached. */
export interface Following<Tables extends ColumnsByTable = ColumnsByTable> extends AsyncDisposable {
  /**
   * The tags for a read of the rows that have a value, or of any rows of the table.
   * @example cacheAside(`product:${id}`, () => db.product(id), { ttl: '1h', tags: rows('products', { id }) })
   */
  rows: <Name extends keyof Tables & string>(table: Name, where?: Where<Tables[Name][number]>) => string[]
  /** Resolves once the entries of everything that was committed before the call have ended, whoever wrote it. */
  caughtUp: () => Promise<void>
  /** Stops following in this process, and leaves the pool open. Closing Holdfast does it too. */
  close: () => Promise<void>
}

const LEAST_MAX_LAG_MS = 100

function parseTables(columnsByTable: unknown): Map<string, Declaration> {
  const isObject = typeof columnsByTable === 'object' && !Array.isArray(columnsByTable)
  const entries = isObject ? Object.entries(columnsByTable ?? {}) : []
  if (entries.length === 0)
    throw badArgument('the tables', "an object such as { products: ['id'] }", columnsByTable)
  return new Map(
    entries.map(([name, given]) => {
      if (!Array.isArray(given)) throw badArgument(`the columns of ${name}`, 'an array of names', given)
      const columns = [...new Set(given.map((column) => requireIdentifier(`a column of ${name}`, column)))]
      return [name, { path: parsePath(name), columns }]
    }),
  )
}

function parseOptions(options: FollowOptions) {
  requireOptions('the options of followPostgres', options, ['install', 'maxLag', 'delay', 'schema'])
  const { install, maxLag = '1s', delay = '1s', schema = DEFAULT_SCHEMA } = options
  const maxLagMs = parseDuration('maxLag', maxLag)
  if (maxLagMs < LEAST_MAX_LAG_MS) throw badArgument('maxLag', `at least '${LEAST_MAX_LAG_MS}ms'`, maxLag)
  return {
    mayInstall: optionalBoolean('install', install),
    maxLagMs,
    delayMs: parseDuration('delay', delay, { zero: true }),
    schema: requireSchema(schema),
  }
}

/**
 * Makes the cache follow a database: an entry with `rows` tags ends when its rows change, whoever changes them.
 * Rejects with `UNAVAILABLE` if PostgreSQL cannot be reached, but starts without Redis.
 * @example
 * const { rows } = await followPostgres(holdfast, pool, { products: ['id', 'shop_id'] })
 */
export async function followPostgres<const Tables extends ColumnsByTable>(
  holdfast: { cache: Cache },
  pool: PgPool | PgLite,
  columnsByTable: Tables,
  options: FollowOptions = {},
): Promise<Following<Tables>> {
  const internals = internalsOf.get(holdfast?.cache)
  if (internals === undefined) throw badArgument('holdfast', 'what connect() gave', holdfast)
  if (!isPool(pool) && !isPglite(pool)) throw badArgument('pool', 'a Pool of pg, or a PGlite', pool)
  const declarations = parseTables(columnsByTable)
  const { maxLagMs, delayMs, ...setup } = parseOptions(options)
  const { client, writer } = internals
  const { lifecycle } = client
  lifecycle.admit()

  const db = isPool(pool) ? openPool(pool as PgPool) : openPglite(pool as PgLite, client.clock)
  const source = await setUp(client, db, [...declarations.values()], setup).catch(async (error: unknown) => {
    await db.close()
    throw classify(error)
  })
  const tags = new Tags(client.keys, source, maxLagMs)
  const deps = { client, writer, db, source, tags, maxLagMs, delayMs }
  const follower = new Follower(deps)

  let closing: Promise<void> | undefined
  function close(): Promise<void> {
    follower.stop()
    lifecycle.ended.removeEventListener('abort', onEnded)
    return (closing ??= db.close())
  }
  const onEnded = () => void close()

  async function caughtUp(): Promise<void> {
    if (closing) throw closed()
    await follower.catchUp().catch((error: unknown) => Promise.reject(classify(error)))
  }

  lifecycle.ended.addEventListener('abort', onEnded)
  db.watch(() => new Session((writes) => endOwnWrites(deps, follower, writes)))
  try {
    await caughtUp()
  } catch (error) {
    // An app starts without Redis too. Its reads go to the database until a pass succeeds.
    if (!hasCode(error, 'UNAVAILABLE')) throw (await close(), error)
  }
  void follower.run().then(close)

  const selectors = new Map(
    [...declarations.keys()].map((name, index) => [name, tags.selector(name, source.tables[index]!)]),
  )
  function rows(table: string, where?: unknown): string[] {
    const select = selectors.get(table)
    if (select === undefined) throw badArgument('table', `one of ${[...selectors.keys()].join(', ')}`, table)
    return select(where)
  }
  return { rows, caughtUp, close, [Symbol.asyncDispose]: close }
}
