import { categoriesOf } from '../../dispatch/categories.js'
import { Flag, type FlagName } from '../../dispatch/command.js'
import type { Command } from '../../dispatch/command-table.js'
import type { KeySpec } from '../../dispatch/keys.js'
import { map, type Reply, set, status } from '../../resp/reply.js'

const UNLISTED_FLAGS = Flag.may_replicate | Flag.protected

const statuses = (texts: readonly string[]) => set(texts.map(status))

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
    ...['flags', statuses(command.keyFlagsOf(spec))],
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
