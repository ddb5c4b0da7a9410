import {
  badArgument,
  optionalSignal,
  requireFunction,
  requireName,
  requireOptions,
} from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { resolveGuard, type Guard } from '../bloom/guard.js'
import type { CallOptions, DefineOptions, InspectOptions, InvalidateOptions, UpdateOptions } from './api.js'
import { keyOfCall, snapshotOf } from './argument.js'
import { Batch, requireKeyCount, requireRows } from './batch.js'
import type { EntryState } from './inspector.js'
import type { Loader, LoadRunner } from './loaders.js'
import { parsePolicy, READ_OPTIONS, type Policy } from './policy.js'
import { parseTags } from './tags.js'

/** The cache's calls by key, which a defined function is made of. `name` is for events. */
export interface KeyedCalls {
  read(key: string, policy: Policy, loader: Loader, guard: Guard | undefined): Promise<unknown>
  refresh(key: string, policy: Policy, loader: Loader): Promise<unknown>
  update(key: string, write: never, options: UpdateOptions | undefined, name: string): Promise<unknown>
  invalidate(key: string, options: InvalidateOptions | undefined, name: string): Promise<void>
  clear(name: string): Promise<number>
  inspect(key: string, options: InspectOptions): Promise<EntryState>
}

type OfArgument = (argument: unknown) => unknown
type AnyDefineOptions = DefineOptions<unknown, unknown, unknown> & {
  guard?: { item: unknown }
  loadMany?: OfArgument
}

const DEFINE_OPTIONS = [...READ_OPTIONS.filter((option) => option !== 'signal'), 'loadMany']
const CALL_OPTIONS = ['signal']

/** One cached function: what is the same for all its calls, checked once. */
class Definition {
  readonly policy: Policy
  private readonly tagsOfArgument: OfArgument | undefined
  private readonly guard: AnyDefineOptions['guard']
  private readonly loadMany: OfArgument | undefined
  /** Of this turn of the event loop. */
  private batch: Batch<unknown> | undefined

  constructor(
    private readonly client: Client,
    private readonly runner: LoadRunner,
    private readonly name: string,
    private readonly load: OfArgument,
    { loadMany, tags, ...options }: AnyDefineOptions,
  ) {
    this.policy = {
      ...parsePolicy(client.keys, { ...options, tags: typeof tags === 'function' ? undefined : tags }),
      name,
    }
    this.tagsOfArgument = typeof tags === 'function' ? tags : undefined
    this.guard = options.guard
    this.loadMany = loadMany
    if (loadMany !== undefined) requireFunction('loadMany', loadMany)
    if (this.guard === undefined) return
    resolveGuard(typeof this.guard?.item === 'function' ? { ...this.guard, item: name } : this.guard)
  }

  keyOf(argument: unknown): string {
    if (argument !== undefined) return keyOfCall(this.name, argument)
    if (this.load.length === 0) return this.name
    throw badArgument(
      `${this.name}'s argument`,
      "given, unless the loader's parameter has a default",
      argument,
    )
  }

  policyOf(argument: unknown, options: CallOptions | undefined): Policy {
    const { policy, tagsOfArgument } = this
    if (options === undefined && tagsOfArgument === undefined) return policy
    if (options !== undefined) requireOptions(`the options of a call of ${this.name}`, options, CALL_OPTIONS)
    return {
      ...policy,
      tags: tagsOfArgument ? parseTags(this.client.keys, 'tags', tagsOfArgument(argument)) : policy.tags,
      signal: optionalSignal('signal', options?.signal),
    }
  }

  guardOf(argument: unknown): Guard | undefined {
    const { guard } = this
    if (guard === undefined) return undefined
    return resolveGuard(
      typeof guard.item === 'function' ? { ...guard, item: (guard.item as OfArgument)(argument) } : guard,
    )
  }

  private singleLoader(argument: unknown): Loader {
    const { load } = this
    const snapshot = snapshotOf(argument)
    return this.runner.single(() => load(snapshot))
  }

  /** With `loadMany` a missing row is `null`, also for `ttl` and `tagsOf`, whichever loader found it so. */
  refreshLoader(argument: unknown): Loader {
    return { ...this.singleLoader(argument), isBatch: this.loadMany !== undefined }
  }

  loaderOf(key: string, argument: unknown): Loader {
    const { loadMany } = this
    if (loadMany === undefined) return this.singleLoader(argument)
    if (this.batch === undefined) this.client.turn.atEnd(() => (this.batch = undefined))
    if (this.batch === undefined || this.batch.isFull) {
      this.batch = new Batch(this.runner, 'loadMany', async (missing) => {
        // Taken first: `loadMany` may change an argument, by sorting it or filling in a default.
        const keys = new Map(missing.map((each) => [each, this.keyOf(each)]))
        const rows = requireRows('loadMany', 'argument', await loadMany(missing))
        // By key, so that an equal argument matches as the same one does.
        return new Map(Array.from(rows, ([each, row]) => [keys.get(each) ?? this.keyOf(each), row]))
      })
    }
    return this.batch.join(key, snapshotOf(argument))
  }
}

/** Refuses a name whose keys could be those of another: `product('list')` and `product:list`. */
class Names {
  private readonly names = new Set<string>()

  add(name: string): void {
    for (const other of this.names.has(name) ? [] : this.names) {
      if (!name.startsWith(`${other}:`) && !other.startsWith(`${name}:`)) continue
      const message = `${JSON.stringify(name)} cannot be defined beside ${JSON.stringify(other)}: they would share keys`
      throw new HoldfastError('BAD_ARGUMENT', message)
    }
    this.names.add(name)
  }
}

export function createDefine(client: Client, runner: LoadRunner, calls: KeyedCalls) {
  const names = new Names()

  return function define(name: string, load: OfArgument, options: AnyDefineOptions) {
    requireName('name', name)
    requireFunction('load', load)
    if (load.length > 1)
      throw badArgument(
        `the number of parameters of ${name}'s loader`,
        'at most 1: take an object',
        load.length,
      )
    requireOptions('the options of define', options, DEFINE_OPTIONS)
    const definition = new Definition(client, runner, name, load, options)
    names.add(name)

    // Not async, as `cacheAside` is not.
    function call(argument?: unknown, callOptions?: CallOptions): Promise<unknown> {
      try {
        const key = definition.keyOf(argument)
        const policy = definition.policyOf(argument, callOptions)
        const guard = definition.guardOf(argument)
        return calls.read(key, policy, definition.loaderOf(key, argument), guard)
      } catch (error) {
        return Promise.reject(error as Error)
      }
    }

    return Object.assign(call, {
      key: (argument?: unknown) => definition.keyOf(argument),
      async many(given: unknown[], callOptions?: CallOptions) {
        requireKeyCount('arguments', given)
        return Promise.all(Array.from(given, (argument) => call(argument, callOptions)))
      },
      refresh: async (argument?: unknown, callOptions?: CallOptions) =>
        calls.refresh(
          definition.keyOf(argument),
          definition.policyOf(argument, callOptions),
          definition.refreshLoader(argument),
        ),
      update: async (argument: unknown, write: never, updateOptions?: UpdateOptions) =>
        await calls.update(definition.keyOf(argument), write, updateOptions, name),
      invalidate: async (argument?: unknown, invalidateOptions?: InvalidateOptions) =>
        calls.invalidate(definition.keyOf(argument), invalidateOptions, name),
      async clear(...given: unknown[]) {
        // `product.clear(7)` is DataLoader's way to end one entry. Here it would end them all.
        if (given.length > 0)
          throw badArgument(`what ${name}.clear takes`, 'nothing: invalidate ends one entry', given[0])
        return calls.clear(name)
      },
      inspect: async (argument?: unknown, inspectOptions?: InspectOptions) =>
        calls.inspect(definition.keyOf(argument), { version: definition.policy.version, ...inspectOptions }),
    })
  }
}
