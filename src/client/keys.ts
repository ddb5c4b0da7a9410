import { badArgument } from '../base/arguments.js'
import { hashTag, slotOfBytes, slotOfText } from '../base/key-slot.js'

const tagsBySlot = new Map<number, string>()
let tagsTried = 0

/** The first number, counting in base 36, that hashes to the slot. Part of the stored key layout. */
function tagOfSlot(slot: number): string {
  while (!tagsBySlot.has(slot)) {
    const tag = (tagsTried++).toString(36)
    if (!tagsBySlot.has(slotOfBytes(tag))) tagsBySlot.set(slotOfBytes(tag), tag)
  }
  return tagsBySlot.get(slot)!
}

/** Names every key and channel. Names are only ever appended, so none can reach another namespace. */
export class KeyLayout {
  private readonly prefix: string
  private readonly lockPrefix: string

  /** `clientPrefix` is the `keyPrefix` of a given client. */
  constructor(clientPrefix: string, prefix: string, lockPrefix: string) {
    this.prefix = clientPrefix + prefix
    this.lockPrefix = clientPrefix + lockPrefix
    // Redis hashes by the first brace in a key, so one in the prefix decides the slot of every key.
    const tag = hashTag(this.prefix)
    if (this.prefix.includes('{') && tag === undefined) {
      throw badArgument('prefix', "free of '{', or hold a whole hash tag such as '{app}:'", this.prefix)
    }
    if (tag !== undefined && hashTag(this.lockPrefix) !== tag) {
      throw badArgument('lockPrefix', `given the same hash tag as prefix, {${tag}}`, this.lockPrefix)
    }
  }

  /** A key or channel: `hf:cache:product:7`. */
  of(namespace: string, name: string): string {
    return `${this.prefix}${namespace}:${name}`
  }

  /** A key that a cluster keeps in the given slot: `hf:epoch:{1i3}`. */
  inSlot(namespace: string, slot: number): string {
    return this.of(namespace, `{${tagOfSlot(slot)}}`)
  }

  lock(name: string): string {
    return this.lockPrefix + name
  }

  /** A key in the same cluster slot as `key`, whatever braces that holds: `hf:waiters:{hf:lock:order:7}`. */
  beside(key: string, namespace: string): string {
    if (!key.includes('}')) return this.of(namespace, `{${key}}`)
    return this.of(namespace, `{${hashTag(key) ?? tagOfSlot(slotOfText(key))}}${key}`)
  }
}
