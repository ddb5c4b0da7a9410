import { type CommandGroup, Flag } from './command.js'
import type { Command } from './command-table.js'

/** In the order of COMMAND INFO and ACL CAT. */
export const CATEGORIES = [
  ...['keyspace', 'read', 'write', 'set', 'sortedset', 'list', 'hash', 'string', 'bitmap', 'hyperloglog'],
  ...['geo', 'stream', 'pubsub', 'admin', 'fast', 'slow', 'blocking', 'dangerous', 'connection'],
  ...['transaction', 'scripting'],
]
const CATEGORY_OF_GROUP: Partial<Record<CommandGroup, string>> = {
  generic: 'keyspace',
  'sorted-set': 'sortedset',
  transactions: 'transaction',
}
const DATA_TYPE = /^(set|sortedset|list|connection)$/

const known = new WeakMap<Command, readonly string[]>()

export function categoriesOf(command: Command): readonly string[] {
  if (!known.has(command)) known.set(command, derive(command))
  return known.get(command)!
}

/** The ACL categories, which follow from the flags and the group unless the definition names more. */
function derive({ definition, flags, group, name, subcommands }: Command): string[] {
  const all = new Set(definition.categories)
  // A container belongs to nothing, and a generic command that names its own types, as SORT does, not to `keyspace`.
  const isBare = (subcommands !== undefined && flags === 0) || name === 'pubsub|help'
  const namesTypes = group === 'generic' && [...all].some((category) => DATA_TYPE.test(category))
  if (!isBare && !namesTypes) all.add(CATEGORY_OF_GROUP[group] ?? group)
  if (flags & Flag.write) all.add('write')
  if (flags & Flag.readonly && group !== 'scripting') all.add('read')
  if (flags & Flag.admin) all.add('admin').add('dangerous')
  if (flags & Flag.blocking) all.add('blocking')
  all.add(flags & Flag.fast ? 'fast' : 'slow')
  return CATEGORIES.filter((category) => all.has(category))
}
