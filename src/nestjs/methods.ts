import { Inject } from '@nestjs/common'
import { badArgument } from '../base/arguments.js'
import { HoldfastError } from '../base/errors.js'
import type { Holdfast } from '../connect.js'
import type { CacheOptions } from '../patterns/cache/api.js'
import type { LockOptions } from '../patterns/lock/types.js'
import { HOLDFAST } from './module.js'

/* eslint-disable @typescript-eslint/no-explicit-any -- a decorator's arguments are typed before its method is known */

/** A value, or a function that is called as the method is, with the same `this`. */
type FromCall<Value> = Value | ((this: any, ...args: any[]) => Value)

type AsyncMethod = (...args: any[]) => Promise<unknown>

type AsyncMethodDecorator = <Method extends AsyncMethod>(
  prototype: object,
  name: string | symbol,
  descriptor: TypedPropertyDescriptor<Method>,
) => void

/* eslint-enable @typescript-eslint/no-explicit-any */

interface Call {
  readonly holdfast: Holdfast
  readonly args: readonly unknown[]
  readonly resolve: <Value>(given: FromCall<Value>) => Value
  readonly proceed: () => Promise<unknown>
}

/** The property through which Nest hands each object the instance of its own app. */
const INSTANCE = Symbol('holdfast')

function around(decorator: string, advice: (call: Call) => Promise<unknown>): AsyncMethodDecorator {
  return (prototype, name, descriptor) => {
    const method = descriptor?.value
    if (typeof method !== 'function' || typeof prototype === 'function')
      throw badArgument(`what ${decorator} decorates`, 'a method that is not static', name)
    const subject = `${prototype.constructor.name}.${String(name)}`
    if (!(INSTANCE in prototype)) {
      Object.defineProperty(prototype, INSTANCE, { value: undefined, writable: true })
      Inject(HOLDFAST)(prototype, INSTANCE)
    }

    async function wrapper(this: { [INSTANCE]?: Holdfast } | undefined, ...args: unknown[]) {
      const holdfast = this?.[INSTANCE]
      if (holdfast === undefined) {
        const remedy =
          'Let Nest construct the class, and call the method on it after its constructor has ended'
        throw new HoldfastError(
          'MISCONFIGURED',
          `${subject} has ${decorator}, but no instance was injected. ${remedy}`,
        )
      }
      return await advice({
        holdfast,
        args,
        resolve: (given) => (typeof given === 'function' ? Reflect.apply(given, this, args) : given) as never,
        proceed: async () => refuseObservable(subject, await method!.apply(this, args)),
      })
    }

    // Nest finds routes, guards and the like in the metadata of the function itself.
    for (const key of Reflect.getOwnMetadataKeys(method))
      Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), wrapper)
    descriptor.value = Object.defineProperty(wrapper, 'name', { value: method.name }) as typeof method
  }
}

/** An Observable does its work when it is subscribed to, which would be after the lock or the load has ended. */
function refuseObservable(subject: string, result: unknown): unknown {
  // Both, as RxJS's `isObservable` asks: an entity may have a `subscribe` of its own.
  const { lift, subscribe } = (result ?? {}) as { lift?: unknown; subscribe?: unknown }
  if (typeof lift !== 'function' || typeof subscribe !== 'function') return result
  throw badArgument(
    `what ${subject} returns`,
    'a promise of a value, such as lastValueFrom(observable)',
    result,
  )
}

/**
 * Makes the method the loader of `cacheAside`. A method with arguments needs a function for its key.
 * @example \@Cached((id: number) => `product:${id}`, { ttl: '10m' })
 */
export function Cached(
  key: FromCall<string>,
  options: FromCall<CacheOptions<unknown>>,
): AsyncMethodDecorator {
  return around('@Cached', ({ holdfast, args, resolve, proceed }) => {
    // One key for all arguments would give each caller the first one's value.
    if (args.length > 0 && typeof key !== 'function')
      throw badArgument('the key of @Cached', "a function of the method's arguments", key)
    return holdfast.cacheAside(resolve(key), proceed, resolve(options))
  })
}

/**
 * Runs the method under `lock.withLock`. A method that it awaits re-enters the lock.
 * @example \@Locked((id: number) => `order:${id}`, { wait: '5s' })
 */
export function Locked(
  names: FromCall<string | readonly string[]>,
  options?: FromCall<LockOptions>,
): AsyncMethodDecorator {
  return around('@Locked', ({ holdfast, resolve, proceed }) =>
    holdfast.lock.withLock(resolve(names), proceed, resolve(options)),
  )
}
