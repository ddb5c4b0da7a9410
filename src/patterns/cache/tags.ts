import { badArgument, requireName } from '../../base/arguments.js'
import type { KeyLayout } from '../../client/keys.js'

/** A name, or a list of names and lists. */
export type Tags = string | readonly Tags[]

/** A Redis key that holds a stamp, and the key that its writers name, where that is another. */
export type Tag = readonly [key: string, writtenAs?: string]

/** Each is read on every hit. */
const MOST_TAGS = 100
const MOST_LEVELS = 8

// One read's tags are often the next one's too. Such a tag needs no second check, and V8 has hashed its key already.
let last: { readonly keys?: KeyLayout; readonly names: unknown[]; readonly tags: Tag[] } = {
  names: [],
  tags: [],
}

export const tagKeyOf = (keys: KeyLayout, tag: string) => keys.of('tag', tag)

export function flattenTags(tags: unknown): unknown[] {
  if (!Array.isArray(tags)) return [tags]
  return tags.some(Array.isArray) ? tags.flat(MOST_LEVELS) : tags
}

/** The tags of a read, as one list without repeats. */
export function parseTags(keys: KeyLayout, name: string, given: unknown): readonly Tag[] {
  const all = flattenTags(given)
  const names: unknown[] = []
  for (const each of all) {
    if (!names.includes(each) && names.push(each) > MOST_TAGS)
      throw badArgument('the number of tags', `at most ${MOST_TAGS}`, new Set(all).size)
  }
  const tags = names.map((each, index): Tag => {
    const known = keys === last.keys && each === last.names[index] ? last.tags[index] : undefined
    return known ?? [tagKeyOf(keys, requireName(name, each))]
  })
  last = { keys, names, tags }
  return tags
}
