import type { Duration } from '../../base/duration.js'
import type { GuardOption } from '../bloom/guard.js'
import type { CacheTypes } from './classes.js'
import type { ClearProgress } from './clearer.js'
import type { EntryState } from './inspector.js'
import type { ReadOptions } from './policy.js'
import type { Tags } from './tags.js'

/** The options of `connect` that concern the cache. */
export interface CacheSettings {
  /** Classes whose instances may be cached. Default: none. */
  types?: CacheTypes
  /** The size of the `local` tier, in bytes. Default: 32 MiB. */
  maxLocalBytes?: number
  /** How many loaders run at once while Redis is unavailable. Default: `32`. */
  maxOutageLoads?: number
  /** How many more wait for a turn. Past that, or after `wait`, a read is `OVERLOADED`. Default: `1024`. */
  maxQueuedLoads?: number
  /** What `update` does while Redis is unavailable, unless a call says otherwise. Default: `'reject'`. */
  whenUnavailable?: 'reject' | 'write'
}

export interface CacheOptions<Fallback = never, T = unknown> extends ReadOptions<T> {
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
type Rows<Key, T> = ReadonlyMap<Key, T> | PromiseLike<ReadonlyMap<Key, T>>
type LoadMissing<T> = (keys: string[]) => Rows<string, T>

export interface CacheAside {
  /**
   * Gives the cached value, or loads it once for all processes and stores it.
   * @example const product = await cacheAside(`product:${id}`, () => db.product(id), { ttl: '10m' })
   */
  <T, F = T>(
    key: string,
    load: Load<T>,
    options: CacheOptions<F, NoInfer<T>> & { guard?: undefined },
  ): Promise<Served<T, F>>
  /** With a guard, an item that the filter does not know gives `undefined`. */
  <T, F = T>(
    key: string,
    load: Load<T>,
    options: CacheOptions<F, NoInfer<T>> & Partial<Guarded<GuardOption>>,
  ): Promise<Served<T, F> | undefined>
}

export interface CacheMany {
  /**
   * Gives the values in the order of `keys`, with one loader call for those that are missing. A key that the loader's
   * Map lacks gives `null`, and is cached as missing. A Map with none of the keys is refused, since it is almost surely
   * keyed by something else. The loader is called again for keys whose load by another caller failed or was overtaken.
   * @example
   * await cache.many(keys, async (missing) => new Map((await db.rows(missing)).map((row) => [keyOf(row), row])), { ttl: '10m' })
   */
  <T, F = T>(
    keys: readonly string[],
    loadMissing: LoadMissing<T>,
    options: CacheOptions<F, NoInfer<T> | null> & { guard?: undefined },
  ): Promise<(Served<T, F> | null)[]>
  /** The guard's `item` is a function of the key here. */
  <T, F = T>(
    keys: readonly string[],
    loadMissing: LoadMissing<T>,
    options: CacheOptions<F, NoInfer<T> | null> & Partial<Guarded<GuardOfMany>>,
  ): Promise<(Served<T, F> | null | undefined)[]>
}

export interface InvalidateOptions {
  /** How far the database's replicas may lag. What is loaded this soon after the write ends then. Default: `'1s'`. */
  delay?: Duration
}

export interface UpdateOptions extends InvalidateOptions {
  /** Tags that the write ends too. */
  tags?: Tags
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

export interface InspectOptions {
  /** The version to report on first. Default: none, as in a read. */
  version?: string | number | undefined
  /** Whether to give the value too. Default: `false`. */
  value?: boolean
}

export interface ClearOptions {
  /** Goes with an empty prefix, which ends every entry. */
  all?: boolean
  /** Called after each thousand or so of the keys in Redis. */
  onProgress?: (progress: ClearProgress) => void
}

export interface CallOptions {
  /** Ends this caller's wait. A load that others share goes on. */
  signal?: AbortSignal
}

export interface DefineOptions<Argument, T, Fallback = never> extends Omit<
  CacheOptions<Fallback, T>,
  'tags' | 'signal'
> {
  tags?: Tags | ((argument: Argument) => Tags)
}

export interface GuardOfDefined<Argument> extends Omit<GuardOption, 'item'> {
  item: GuardOption['item'] | ((argument: Argument) => GuardOption['item'])
}

/** An argument that may be `undefined` may be left out. */
type Taking<Argument, Options> = undefined extends Argument
  ? [argument?: Argument, options?: Options]
  : [argument: Argument, options?: Options]

/** What `cache.define` gives. `Loaded` is what its loader gives. Each call works detached. */
export interface Defined<Argument, Value, Loaded = Value> {
  (...call: Taking<Argument, CallOptions>): Promise<Value>
  /** The values, in order. */
  many: (given: readonly Argument[], options?: CallOptions) => Promise<Value[]>
  /** Loads and stores now, whatever is cached. */
  refresh: (...call: Taking<Argument, CallOptions>) => Promise<Loaded>
  /** Runs a database write, as `cache.update` does. */
  update: <T>(
    argument: Argument,
    write: (context: WriteContext) => T | PromiseLike<T>,
    options?: UpdateOptions,
  ) => Promise<T>
  /** Ends the entry after a write that has been committed. */
  invalidate: (...call: Taking<Argument, InvalidateOptions>) => Promise<void>
  /** Ends the entries of all arguments, and gives their number. */
  clear: () => Promise<number>
  inspect: (...call: Taking<Argument, Pick<InspectOptions, 'value'>>) => Promise<EntryState>
  key: (...call: undefined extends Argument ? [argument?: Argument] : [argument: Argument]) => string
}

type OneAtMost = [argument?: unknown]

interface AllDefineOptions<Argument, T, Fallback, Name> extends DefineOptions<
  Argument,
  Loaded<T, Name>,
  Fallback
> {
  guard?: GuardOfDefined<Argument>
  /** Loads the misses of one turn of the event loop. An argument that the Map lacks gives `null`. */
  loadMany?: (missing: Argument[]) => Rows<Argument, T>
}

/** `Name` is the names of the options that were given. Unlike their types, it is known before any callback is typed. */
type Loaded<T, Name> = 'loadMany' extends Name ? NonNullable<T> | null : T
type Given<T, Fallback, Name> =
  Loaded<T, Name> | Exclude<Fallback, T> | ('guard' extends Name ? undefined : never)

export interface CacheDefine {
  /**
   * Declares a cached function of one argument, or of none. The argument may nest 32 deep, and may be `undefined` only
   * if the loader has no parameter or gives it a default. The loader gets a copy. A name such as `product:list` is
   * refused beside `product`, since their keys could collide.
   * @example const product = cache.define('product', (id: number) => db.product(id), { ttl: '10m' })
   */
  <P extends OneAtMost, T, F = T, Name extends keyof AllDefineOptions<never, never, never, never> = never>(
    name: string,
    load: (...parameters: P) => T | PromiseLike<T>,
    options: AllDefineOptions<NoInfer<P>[0], NoInfer<T>, F, NoInfer<Name>> & { [Each in Name]?: unknown },
  ): Defined<P[0], Given<T, F, Name>, Loaded<T, Name>>
}

export interface Cache {
  define: CacheDefine
  many: CacheMany
  /**
   * Loads and stores now, whatever is cached. Rejects if the loader fails or Redis is unavailable. Like any load, it
   * stores nothing while the key is being written. A value that cannot be cached still ends the old one.
   * @example await cache.refresh('home', () => db.homePage(), { ttl: Infinity })
   */
  refresh: <T>(key: string, load: Load<T>, options: ReadOptions<NoInfer<T>>) => Promise<T>
  /**
   * Runs a database write so that no later read gives an older value. It goes around the transaction. Inside another
   * `update`, its keys and tags stay marked until that one has ended. It invalidates them even if the write throws.
   * If Redis goes down during the write, it rejects with `INVALIDATION_PENDING`, unless the marks surely stood: with
   * `durable: true`, and no `allkeys-*` policy.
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
  invalidateTag: (tags: Tags, options?: InvalidateOptions) => Promise<void>
  /**
   * Tells whether a read would hit, and if not why. It changes nothing, and does not know of local copies. For a key
   * that has versions, it scans Redis.
   * @example const { wouldHit, reason, ageMs } = await cache.inspect('product:7')
   */
  inspect: (key: string, options?: InspectOptions) => Promise<EntryState>
  /**
   * Ends the entries, loads and local copies whose keys start with this text, and gives their number in Redis.
   * It covers every version and shard, and has no `delay`.
   * @example await cache.clear('product:')
   */
  clear: (prefix: string, options?: ClearOptions) => Promise<number>
}
