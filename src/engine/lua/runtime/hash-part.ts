import { charged } from './budget.js'
import type { Value } from './values.js'

// The order of `pairs`, and so the output of cjson and cmsgpack, follows from where keys land. To give Redis's
// bytes, this is the same scheme as Lua 5.1's: the same hashes in a chained scatter table with Brent's variation.

const END = -1
const SEARCHED_WITHOUT_HASHING = 8

const doubleView = new Float64Array(1)
const wordsView = new Uint32Array(doubleView.buffer)
const identities = new WeakMap<object, number>()
let lastIdentity = 0

/** Stands in for an address. */
export function identityOf(object: object): number {
  let identity = identities.get(object)
  if (identity === undefined) identities.set(object, (identity = ++lastIdentity))
  return identity
}

function hashString(text: string): number {
  let hash = charged(text).length
  for (let at = text.length - 1; at >= 0; at--) hash ^= (hash << 5) + (hash >>> 2) + text.charCodeAt(at)
  return hash
}

export function nils(count: number): Value[] {
  // `fill` is a call into V8's runtime, which takes longer than making a small table does.
  const values = new Array<Value>(count)
  for (let at = 0; at < count; at++) values[at] = undefined
  return values
}

/** The keys of a table that are not in its array part. A removed key keeps its slot, with a nil value. */
export class HashPart {
  readonly keys: Value[]
  readonly values: Value[]
  private readonly links: number[]
  private lastFree: number

  /** `size` is 0 or a power of two. */
  constructor(readonly size: number) {
    this.keys = new Array<Value>(size)
    this.values = new Array<Value>(size)
    this.links = new Array<number>(size)
    this.lastFree = size
  }

  /** The slot of a key that is not nil, or -1. */
  find(key: Value): number {
    const { keys, size } = this
    if (size <= SEARCHED_WITHOUT_HASHING) {
      if (typeof key === 'string') charged(key)
      for (let slot = 0; slot < size; slot++) if (keys[slot] === key) return slot
      return END
    }
    let slot = this.home(key)
    while (slot !== END && keys[slot] !== key) slot = this.after(slot)
    return slot
  }

  /** Adds a key that `find` does not find. Gives false if there is no room. */
  add(key: Value, value: Value): boolean {
    if (this.size === 0) return false
    const { keys, values, links } = this
    let slot = this.home(key)
    if (values[slot] !== undefined) {
      const free = this.takeFreeSlot()
      if (free === END) return false
      let previous = this.home(keys[slot])
      links[free] = this.after(slot)
      if (previous === slot) {
        links[slot] = free
        slot = free
      } else {
        // The occupant is not at home here, so it is the one to move.
        while (this.after(previous) !== slot) previous = this.after(previous)
        links[previous] = free
        keys[free] = keys[slot]
        values[free] = values[slot]
        links[slot] = END
      }
    }
    keys[slot] = key
    values[slot] = value
    return true
  }

  private after(slot: number): number {
    return this.links[slot] ?? END
  }

  private takeFreeSlot(): number {
    while (this.lastFree > 0) if (this.keys[--this.lastFree] === undefined) return this.lastFree
    return END
  }

  private home(key: Value): number {
    const mask = this.size - 1
    switch (typeof key) {
      case 'string':
        return hashString(key) & mask
      case 'number':
        doubleView[0] = key === 0 ? 0 : key
        return (((wordsView[0] ?? 0) + (wordsView[1] ?? 0)) >>> 0) % (mask | 1)
      case 'boolean':
        return Number(key) & mask
      case 'object':
      case 'function':
        return identityOf(key) & mask
      default:
        return 0
    }
  }
}
