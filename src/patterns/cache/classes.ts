import { badArgument } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'

type Class = abstract new (...args: never[]) => object

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- an object of many classes cannot infer each one's type
type Untyped = any

/** How to cache instances of a class whose state is not all in its own public fields. */
export interface ClassCodec {
  class: Class
  /** Gives any value that can be cached. */
  encode(instance: Untyped): unknown
  decode(data: Untyped): unknown
}

/**
 * Classes whose instances may be cached, by a name that is stored with them.
 * @example
 * { Decimal, Product, Money: { class: Money, encode: (money: Money) => money.cents, decode: Money.of } }
 */
export type CacheTypes = Record<string, Class | ClassCodec>

export interface RegisteredClass {
  name: string
  /** Falsy for any other value. */
  reduce: (value: unknown) => unknown
  revive: (data: never) => unknown
}

const TYPE_NAME = /^[\w$.]+$/
const BUILT_IN = /\[native code\]/
const PRIVATE_NAME = /\.#[\p{ID_Start}$_]/u
/** `store.get(this)` or `helper(this, store)`: a WeakMap by instance, which is also what compilers make of `#name`. */
const USE_OF_STORE =
  /(?<![\w$.])(?:([\w$]+)\.(?:[gs]et|has|add)\(this\b(?!\.)|[\w$]+\(this,\s*([\w$]+)\s*[,)])/g

/** No reflection shows private state, so this reads the source: by its form, since a minifier changes every name. */
function hasHiddenState(type: unknown): boolean {
  if (typeof type !== 'function' || type === Function.prototype || type === Object) return false
  const source = Function.prototype.toString.call(type)
  // A store is written in one place and read in another.
  const stores = [...source.matchAll(USE_OF_STORE)].map(([, owner, argument]) => owner ?? argument)
  const hasStore = new Set(stores).size < stores.length
  return (
    hasStore ||
    PRIVATE_NAME.test(source) ||
    BUILT_IN.test(source) ||
    hasHiddenState(Object.getPrototypeOf(type))
  )
}

function isExactly(type: Class, value: unknown): value is object {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === type.prototype
}

function byFields(name: string, type: Class): RegisteredClass {
  if (hasHiddenState(type)) {
    const message = `types.${name} has private or built-in state, so give it as { class, encode, decode }`
    throw new HoldfastError('BAD_ARGUMENT', message)
  }
  return {
    name,
    reduce(value) {
      if (!isExactly(type, value)) return false
      // decimal.js and its kin keep their constructor on each instance.
      const ownsConstructor = Object.hasOwn(value, 'constructor') && value.constructor === type
      return ownsConstructor ? { ...value, constructor: true } : { ...value }
    },
    // In place, so that entities that refer to each other come back as one graph.
    revive(fields: { constructor: unknown }) {
      if (fields.constructor === true) fields.constructor = type
      return Object.setPrototypeOf(fields, type.prototype as object) as unknown
    },
  }
}

function byCodec(name: string, codec: ClassCodec): RegisteredClass {
  return {
    name,
    reduce: (value) => isExactly(codec.class, value) && [codec.encode(value)],
    revive: ([data]: [never]) => codec.decode(data),
  }
}

export function registerClasses(types: CacheTypes = {}): RegisteredClass[] {
  if (typeof types !== 'object' || types === null || Array.isArray(types)) {
    throw badArgument('types', 'an object of classes by name, such as { Decimal }', types)
  }
  return Object.entries(types).map(([name, type]) => {
    if (!TYPE_NAME.test(name)) throw badArgument('a name in types', 'letters, digits, _, $ and .', name)
    if (typeof type === 'function') return byFields(name, type)
    const parts = type as Record<keyof ClassCodec, unknown> | undefined
    if ([parts?.class, parts?.encode, parts?.decode].some((part) => typeof part !== 'function')) {
      throw badArgument(`types.${name}`, 'a class, or { class, encode, decode }', type)
    }
    return byCodec(name, type)
  })
}
