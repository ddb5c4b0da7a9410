import { DevalueError, parse, stringify } from 'devalue'
import type { RegisteredClass } from './classes.js'

/** A value that would not come back equal. */
export class Uncacheable extends Error {
  constructor(
    /** The kind of thing that is in the way, such as a class's name. */
    readonly kind: string,
    message: string,
  ) {
    super(message)
  }
}

const JSON_PAYLOAD = 'j'
const DEVALUE_PAYLOAD = 'd'
/** The payload for a key that the Map of `cache.many` lacked. */
export const NO_ROW = ''
const NULL_PAYLOADS = [NO_ROW, JSON_PAYLOAD + 'null', DEVALUE_PAYLOAD + stringify(undefined)]
const LONE_SURROGATE = /\p{Surrogate}/gu

export const isNullPayload = (payload: string) => NULL_PAYLOADS.includes(payload)

const tagOf = (value: object) => Object.prototype.toString.call(value).slice('[object '.length, -1)
const NAMELESS = 'object with a nameless class'

function classNameOf(value: object): string {
  return ((value.constructor as { name?: string } | undefined)?.name ?? tagOf(value)) || NAMELESS
}

/** Whether JSON gives the value back exactly. Most rows pass, and JSON reads several times faster than devalue. */
function isPlainJson(value: unknown, seen: Set<object>): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0)
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean'
  if (value === null) return true
  if (seen.has(value)) return false
  seen.add(value)
  const prototype: unknown = Object.getPrototypeOf(value)
  // An array with another field has a key too many, or else a hole, which reads as `undefined`.
  const isPlain = Array.isArray(value)
    ? prototype === Array.prototype && Object.keys(value).length === value.length
    : prototype === Object.prototype && !('toJSON' in value)
  if (!isPlain || Object.getOwnPropertySymbols(value).length > 0) return false
  if (Array.isArray(value)) {
    for (const member of value) if (!isPlainJson(member, seen)) return false
  } else {
    for (const name in value) if (!isPlainJson(value[name as never], seen)) return false
  }
  return true
}

function hasExtraFields(builtIn: object): boolean {
  if (ArrayBuffer.isView(builtIn) || tagOf(builtIn) === 'String') return false
  // Indexes are listed first.
  const last = Object.keys(builtIn).at(-1)
  return last !== undefined && !(Array.isArray(builtIn) && /^\d+$/.test(last))
}

/** A subclass of Map, Array, Date and the like, or one with fields added: devalue would silently drop the difference. */
function isAlteredBuiltIn(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false
  const tag = tagOf(value)
  return tag !== 'Object' && (!tag.endsWith(classNameOf(value)) || hasExtraFields(value))
}

/** A row that can save itself, as those of Mongoose and Sequelize can, is tied to its ORM's internals. */
function isOrmRow(value: unknown): value is object {
  const row = value as { save?: unknown; toJSON?: unknown } | null | undefined
  return typeof row?.save === 'function' && typeof row.toJSON === 'function'
}

type ViewClass = new (buffer: ArrayBufferLike) => ArrayBufferView

const bytesOf = (view: ArrayBufferView) =>
  Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString('base64')

/** Turns a value into text and back, exactly or not at all. */
export class Codec {
  private readonly reducers: Record<string, (value: unknown) => unknown> = {}
  private readonly revivers: Record<string, (data: never) => unknown> = {}

  constructor(classes: readonly RegisteredClass[]) {
    for (const { name, reduce, revive } of classes) {
      this.reducers[`type:${name}`] = reduce
      this.revivers[`type:${name}`] = revive
    }
    this.reducers.Buffer = (value) => Buffer.isBuffer(value) && [bytesOf(value)]
    this.revivers.Buffer = ([bytes]: [string]) => Buffer.from(bytes, 'base64')
    // Handing devalue a function makes it throw, with the path.
    this.reducers.Refused = (value) => isAlteredBuiltIn(value) && Object.assign(() => {}, { refused: value })
    // devalue would store a view's whole buffer, with whatever else lies in it.
    this.reducers.View = (value) => ArrayBuffer.isView(value) && [tagOf(value), bytesOf(value)]
    this.revivers.View = ([tag, bytes]: [string, string]) => {
      if (!/^(\w+\d\w*Array|DataView)$/.test(tag)) throw new TypeError('Not a view')
      const View = (globalThis as unknown as Record<string, ViewClass>)[tag]!
      return new View(Uint8Array.from(Buffer.from(bytes, 'base64')).buffer)
    }
  }

  /** Throws `Uncacheable`. */
  encode(value: unknown): string {
    try {
      if (isPlainJson(value, new Set())) return JSON_PAYLOAD + JSON.stringify(value)
      // UTF-8 cannot carry a lone surrogate, and unlike JSON.stringify, devalue does not escape it.
      const text = stringify(value, this.reducers).replace(LONE_SURROGATE, (lone) =>
        JSON.stringify(lone).slice(1, -1),
      )
      return DEVALUE_PAYLOAD + text
    } catch (error) {
      throw this.blameOrmRow(value) ?? explain(error)
    }
  }

  /** Throws if the payload is damaged, or names a class that is not registered here. */
  decode(payload: string): unknown {
    if (payload[0] === JSON_PAYLOAD) return JSON.parse(payload.slice(1))
    if (payload[0] === DEVALUE_PAYLOAD)
      return parse(payload.slice(1), this.revivers as Parameters<typeof parse>[1])
    throw new TypeError('Unknown payload')
  }

  tryDecode(payload: string): { value: unknown } | undefined {
    try {
      return { value: this.decode(payload) }
    } catch {
      return undefined
    }
  }

  /** An equal value, or the same one if it cannot be stored. */
  copy(value: unknown): unknown {
    try {
      return this.decode(this.encode(value))
    } catch {
      return value
    }
  }

  /** Naming the class that is in the way would lead from one of the ORM's internals to the next. */
  private blameOrmRow(value: unknown): Uncacheable | undefined {
    let row: object | undefined
    const fails = (part: unknown, reducers: Codec['reducers']) => {
      try {
        return !stringify(part, reducers)
      } catch {
        return true
      }
    }
    fails(value, { Row: (part) => void (isOrmRow(part) && (row ??= part)), ...this.reducers })
    if (row === undefined || !fails(row, this.reducers)) return undefined
    const advice =
      'Cache plain rows (lean(), raw: true or toJSON()), or give its class in types with encode and decode'
    return new Uncacheable('ORM row', `the value holds a row of an ORM (${classNameOf(row)}). ${advice}`)
  }
}

function explain(error: unknown): Uncacheable {
  if (!(error instanceof DevalueError)) {
    // The error's message is left out: an `encode` of the user's may have put the value in it.
    const kind =
      error instanceof RangeError ? 'too deep or too large' : 'refused by a getter or an encode function'
    return new Uncacheable(kind, `the value is ${kind}`)
  }
  const where = `value${error.path}`
  const culprit = (error.value as { refused?: object } | undefined)?.refused ?? (error.value as unknown)
  if (typeof culprit !== 'object' || culprit === null) {
    return new Uncacheable(
      typeof culprit,
      `${where} is a ${typeof culprit}. Leave it out of what the loader returns`,
    )
  }
  const name = classNameOf(culprit)
  if (name === NAMELESS || name === 'Object' || name === 'Promise' || Object.hasOwn(globalThis, name)) {
    return new Uncacheable(
      name,
      `${where} is a kind of ${name} that cannot be stored. Return plain data instead`,
    )
  }
  const isBuiltIn = Object.hasOwn(globalThis, tagOf(culprit)) && tagOf(culprit) !== 'Object'
  const line = isBuiltIn ? `${name}: { class: ${name}, encode, decode }` : name
  return new Uncacheable(name, `${where} is a ${name}. Add to the options of connect: types: { ${line} }`)
}
