import { unavailable } from './failures.js'

/**
 * Turns what ioredis parsed into a type, or throws `UNAVAILABLE`. Servers differ in how they send one value: where Lua's
 * whole numbers leave as doubles they arrive as text, and `"0"` is true.
 */
export type Decoder<T> = (reply: unknown) => T

type Decoded<D> = D extends Decoder<infer T> ? T : never

// The reply is not quoted, since it may be a cached value.
function unexpected(kind: string): never {
  throw unavailable(`a reply was not ${kind}`)
}

export const ignored: Decoder<void> = () => {}

export const text: Decoder<string> = (reply) => (typeof reply === 'string' ? reply : unexpected('text'))

export const integer: Decoder<number> = (reply) => {
  if (typeof reply === 'number') return reply
  const value = typeof reply === 'string' && reply !== '' ? Number(reply) : NaN
  return Number.isInteger(value) ? value : unexpected('a whole number')
}

/** A script's 1 or 0. */
export const flag: Decoder<boolean> = (reply) => integer(reply) !== 0

/** Lua's `false` or `nil`, or a missing key. */
export const nullable =
  <T>(decode: Decoder<T>): Decoder<T | null> =>
  (reply) =>
    reply === null || reply === undefined ? null : decode(reply)

export const array: Decoder<unknown[]> = (reply) => (Array.isArray(reply) ? reply : unexpected('an array'))

export const list =
  <T>(decode: Decoder<T>): Decoder<T[]> =>
  (reply) =>
    array(reply).map(decode)

/** A batched script's reply to each call. It may give a lone number bare, since a list costs Redis more. */
export const eachOf =
  <T>(decode: Decoder<T>): Decoder<T[]> =>
  (reply) =>
    Array.isArray(reply) ? reply.map(decode) : [decode(reply)]

export const tuple =
  <Ds extends Decoder<unknown>[]>(...decoders: Ds): Decoder<{ [Index in keyof Ds]: Decoded<Ds[Index]> }> =>
  (reply) => {
    const items = array(reply)
    return decoders.map((decode, index) => decode(items[index])) as never
  }

type Variants<Shapes extends Record<string, Decoder<unknown>[]>> = {
  [Name in keyof Shapes]: [Name, ...Decoded<ReturnType<typeof tuple<Shapes[Name]>>>]
}[keyof Shapes]

/** An array whose first item names its shape: `variants({ hit: [text], miss: [] })`. */
export function variants<Shapes extends Record<string, [] | [Decoder<unknown>, ...Decoder<unknown>[]]>>(
  shapes: Shapes,
): Decoder<Variants<Shapes>> {
  const byName = new Map(Object.entries(shapes).map(([name, items]) => [name, tuple(text, ...items)]))
  return (reply) => (byName.get(text(array(reply)[0])) ?? unexpected('of a known kind'))(reply) as never
}

/** A flat array of names and values, as Sentinel gives. */
export const fields: Decoder<Map<string, string>> = (reply) => {
  const items = array(reply).map(String)
  return new Map(items.flatMap((name, index) => (index % 2 === 0 ? [[name, items[index + 1]!]] : [])))
}
