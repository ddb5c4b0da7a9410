import type { Duration } from '../../base/duration.js'
import type { GuardOption } from '../bloom/guard.js'
import type { CacheTypes } from './classes.js'
import type { ReadOptions } from './policy.js'

/** The options of `connect` that concern the cache. */
export interface CacheSettings {
  /** Classes whose instances may be cached. Default: none. */
  types?: CacheTypes
  /** The size of the `local` tier, in bytes. Default: 32 MiB. */
  maxLocalBytes?: number
  /** How many loaders run at once while Redis is unavailable. Default: `32`. */
  maxOutageLoads?: number
  /** How many more wait for a turn. Past that, a read is `OVERLOADED`. Default: `1024`. */
  maxQueuedLoads?: number
  /** What `update` does while Redis is unavailable, unless a call says otherwise. Default: `'reject'`. */
  whenUnavailable?: 'reject' | 'write'
}

export interface CacheOptions<Fallback = never> extends ReadOptions {
  /**
   * What a caller gets when the loader fails: a value, or a function that gives one. It is never cached.
   * Default: none, so to get `undefined`, give `() => undefined`.
   */
  fallback?: Fallback | ((error: unknown, key: string) => Fallback | PromiseLike<Fallback>)
}

/** A Bloom filter that turns unknown items away before the loader. */
export interface Guarded<Guard> {
  guard: Guard
}

export type GuardOfMany = Omit<GuardOption, 'item'> & { item: (key: string) => GuardOption['item'] }

/** A fallback that fits the value's type adds nothing to it: `number[] | never[]` would take no `push`. */
type Served<T, Fallback> = T | Exclude<Fallback, T>

type Load<T> = () => T | PromiseLike<T>
type LoadMissing<T> = (keys: string[]) => ReadonlyMap<string, T> | PromiseLike<ReadonlyMap<string, T>>

export interface CacheAside {
  /**
   * Gives the cached value, or loads it once for all processes and stores it.
   * @example const product = await cacheAside(`product:${id}`, () => db.product(id), { ttl: '10m' })
   */
  <T, F = T>(
    key: string,
    load: Load<T>,
    options: CacheOptions<F> & { guard?: undefined },
  ): Promise<Served<T, F>>
  /** With a guard, an item that the filter does not know gives `undefined`. */
  <T, F = T>(
    key: string,
    load: Load<T>,
    options: CacheOptions<F> & Partial<Guarded<GuardOption>>,
  ): Promise<Served<T, F> | undefined>
}

export interface CacheMany {
  /**
   * Gives the values in the order of `keys`, with one loader call for those that are missing. A key that the loader's
   * Map lacks gives `null`, and is cached as missing.
   * @example
   * await cache.many(keys, async (missing) => new Map((await db.rows(missing)).map((row) => [keyOf(row), row])), { ttl: '10m' })
   */
  <T, F = T>(
    keys: readonly string[],
    loadMissing: LoadMissing<T>,
    options: CacheOptions<F> & { guard?: undefined },
  ): Promise<(Served<T, F> | null)[]>
  /** The guard's `item` is a function of the key here. */
  <T, F = T>(
    keys: readonly string[],
    loadMissing: LoadMissing<T>,
    options: CacheOptions<F> & Partial<Guarded<GuardOfMany>>,
  ): Promise<(Served<T, F> | null | undefined)[]>
}

export interface InvalidateOptions {
  /** How far the database's replicas may lag. What is loaded this soon after the write ends then. Default: `'1s'`. */
  delay?: Duration
}

export interface UpdateOptions extends InvalidateOptions {
  /** Tags that the write ends too. */
  tags?: string | readonly string[]
  /**
   * With `'write'`, the write runs although Redis is unavailable, and other processes may read the old value until
   * the queued invalidation lands. Default: what `connect` was given, or `'reject'`.
   */
  whenUnavailable?: 'reject' | 'write'
}

export interface WriteContext {
  /** Adds keys and tags that were found on the way. Await it before the commit. */
  touch: (keyOrKeys: string | readonly string[], options?: Pick<UpdateOptions, 'tags'>) => Promise<void>
}

export interface Cache {
  many: CacheMany
  /**
   * Loads and stores now, whatever is cached.
   * @example await cache.refresh('home', () => db.homePage(), { ttl: Infinity })
   */
  refresh: <T>(key: string, load: Load<T>, options: ReadOptions) => Promise<T>
  /**
   * Runs a database write so that no later read gives an older value. It goes around the transaction. Inside another
   * `update`, its keys and tags stay marked until that one has ended.
   * @example await cache.update(`product:${id}`, () => db.transaction((tx) => tx.save(product)))
   */
  update: <T>(
    keyOrKeys: string | readonly string[],
    write: (context: WriteContext) => T | PromiseLike<T>,
    options?: UpdateOptions,
  ) => Promise<T>
  /**
   * Ends entries after a write that has been committed. If it rejects with `UNAVAILABLE`, it keeps trying.
   * @example await cache.invalidate(`product:${id}`)
   */
  invalidate: (keyOrKeys: string | readonly string[], options?: InvalidateOptions) => Promise<void>
  /**
   * Ends every entry that carries the tag, at the cost of one key.
   * @example await cache.invalidateTag(`shop:${shopId}`)
   */
  invalidateTag: (tagOrTags: string | readonly string[], options?: InvalidateOptions) => Promise<void>
}
