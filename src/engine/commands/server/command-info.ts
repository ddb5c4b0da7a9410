import { type CommandGroup, Flag, type FlagName } from '../../dispatch/command.js'
import type { Command } from '../../dispatch/command-table.js'
import type { KeySpec } from '../../dispatch/keys.js'
import { map, type Reply, set, status } from '../../resp/reply.js'

const UNLISTED_FLAGS = Flag.may_replicate | Flag.protected

/** In the order of COMMAND INFO. */
const CATEGORIES = [
  ...[
    'keyspace',
    'read',
    'write',
    'set',
    'sortedset',
    'list',
    'hash',
    'string',
    'bitmap',
    'hyperloglog',
    'geo',
    'stream',
    'pubsub',
  ],
  ...['admin', 'fast', 'slow', 'blocking', 'dangerous', 'connection', 'transaction', 'scripting'],
]
const CATEGORY_OF_GROUP: Partial<Record<CommandGroup, string>> = {
  generic: 'keyspace',
  'sorted-set': 'sortedset',
  transactions: 'transaction',
}
const DATA_TYPE = /^(set|sortedset|list|connection)$/

const statuses = (texts: readonly string[]) => set(texts.map(status))

/** The ACL categories, which follow from the flags and the group unless the definition names more. */
export function categoriesOf({ definition, flags, group, name, subcommands }: Command): string[] {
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

export function keyFlagsOf(command: Command, spec: KeySpec | undefined): readonly string[] {
  return spec?.flags ?? (command.flags & Flag.readonly ? ['RO', 'access'] : ['RW', 'access', 'update'])
}

/** The first key, the last and the step, as clients from before key specifications expect them. */
function keyRangeOf({ keySpecs }: Command): [number, number, number] {
  let range: [number, number, number] | undefined
  for (const { begin, find } of keySpecs) {
    if (begin.type !== 'index' || find.type !== 'range') continue
    const last = find.last < 0 ? find.last : begin.index + find.last
    if (range === undefined) range = [begin.index, last, find.step]
    else if (begin.index === range[1] + 1) range[1] = last
  }
  return range ?? [0, 0, 0]
}

function beginOf({ begin }: KeySpec): Reply[] {
  if (begin.type === 'keyword') return ['keyword', begin.keyword, 'startfrom', begin.startFrom]
  return begin.type === 'index' ? ['index', begin.index] : []
}

function searchOf({ find }: KeySpec): Reply[] {
  if (find.type === 'range') return ['lastkey', find.last, 'keystep', find.step, 'limit', find.limit]
  return find.type === 'keynum' ? ['keynumidx', 0, 'firstkey', 1, 'keystep', 1] : []
}

function describeKeys(command: Command, spec: KeySpec): Reply {
  return map([
    ...['flags', statuses(keyFlagsOf(command, spec))],
    ...['begin_search', map(['type', spec.begin.type, 'spec', map(beginOf(spec))])],
    ...['find_keys', map(['type', spec.find.type, 'spec', map(searchOf(spec))])],
  ])
}

/** One entry of COMMAND INFO. */
export function describeCommand(command: Command): Reply {
  const flags = (Object.keys(Flag) as FlagName[]).filter(
    (name) => command.flags & ~UNLISTED_FLAGS & Flag[name],
  )
  return [
    command.name,
    command.arity,
    statuses(flags),
    ...keyRangeOf(command),
    statuses(categoriesOf(command).map((category) => `@${category}`)),
    set(command.definition.tips ?? []),
    set(command.keySpecs.map((spec) => describeKeys(command, spec))),
    command.subcommands === undefined ? set([]) : [...command.subcommands.values()].map(describeCommand),
  ]
}
