import { configError, type Directive } from '../config/directive.js'
import type { Address } from '../network/network.js'
import { isUsableHost } from './host-names.js'
import {
  GROUP_OPTIONS,
  isGroupName,
  type Option,
  renameCommand,
  SCRIPT_OPTIONS,
  SENTINEL_OPTIONS,
} from './options.js'
import {
  type GroupState,
  newGroupState,
  newSentinelState,
  parseCount,
  parsePort,
  type SentinelState,
} from './protocol/state.js'

/** A `sentinel` directive: its first word, and the rest. */
interface Line {
  word: string
  args: string[]
  origin: string
}

/** What follows each word. */
const FORMS = new Map<string, string>([
  ...[...SENTINEL_OPTIONS.keys()].map((word) => [word, 'value'] as const),
  ...[...GROUP_OPTIONS.keys()].map((word) => [word, 'name value'] as const),
  ['deny-scripts-reconfig', 'value'],
  ['myid', 'id'],
  ['current-epoch', 'epoch'],
  ['monitor', 'name host port quorum'],
  ['config-epoch', 'name epoch'],
  ['leader-epoch', 'name epoch'],
  ['known-replica', 'name host port'],
  ['known-slave', 'name host port'],
  ['known-sentinel', 'name host port id'],
  ['rename-command', 'name command new-name'],
])

const isAboutGroup = ({ word }: Line) => FORMS.get(word)!.startsWith('name')
const sourceOf = ({ origin }: Line) => origin.replace(/:\d+$/, '')

/** The state that the `sentinel` directives describe, in any order. `newId` serves if they name none. */
export function readState(directives: readonly Directive[], newId: string): SentinelState {
  const lines = directives.filter(({ name, args }) => name === 'sentinel' && args.length > 0).map(toLine)
  const state = newSentinelState(newId)
  for (const line of lines) if (!isAboutGroup(line)) applyToSentinel(state, line)
  const groups = readMonitors(state, lines)
  for (const line of lines.filter(isAboutGroup)) {
    const entry = groups.get(line.args[0]!)
    if (entry === undefined) throw configError(line.origin, 'no "sentinel monitor" line has this name')
    // Nodes that were found under another primary must not be made to copy this one.
    if (!(line.word.startsWith('known-') && entry.isRedirected)) applyToGroup(state, entry.group, line)
  }
  state.groups = [...groups.values()].map(({ group }) => group)
  return state
}

function toLine({ args: [first = '', ...args], origin }: Directive): Line {
  const word = first.toLowerCase()
  if (SCRIPT_OPTIONS.includes(word)) {
    throw configError(
      origin,
      `${word} needs scripts, which this sentinel does not run; subscribe to its events`,
    )
  }
  const form = FORMS.get(word)
  if (form === undefined)
    throw configError(origin, `unknown sentinel option "${/^[\w-]{0,60}/.exec(word)![0]}"`)
  if (args.length !== form.split(' ').length) {
    const hint = args.some((arg) => arg.startsWith('#')) ? '; a comment needs a line of its own' : ''
    throw configError(origin, `the form is: sentinel ${word} ${form}${hint}`)
  }
  return { word, args, origin }
}

/** A flag or a later file may monitor a name anew. The address that a failover has saved still holds then. */
function readMonitors(state: SentinelState, lines: readonly Line[]) {
  const groups = new Map<string, { group: GroupState; source: string; isRedirected: boolean }>()
  const failedOver = new Set<string>()
  const withNodes = new Set<string>()
  for (const line of lines) {
    const [name = '', value] = line.args
    if (line.word === 'config-epoch' && parseCount(value)) failedOver.add(name)
    if (line.word.startsWith('known-')) withNodes.add(name)
    if (line.word !== 'monitor') continue
    if (!isGroupName(name)) throw configError(line.origin, 'a name cannot be empty, or hold spaces or commas')
    const earlier = groups.get(name)
    const source = sourceOf(line)
    if (earlier?.source === source) throw configError(line.origin, 'this name is monitored twice')
    const old = earlier?.group.primary
    const primary = old && failedOver.has(name) ? old : addressIn(state, line)
    const isMoved = old !== undefined && (old.host !== primary.host || old.port !== primary.port)
    groups.set(name, {
      group: newGroupState(name, primary, 1),
      source,
      isRedirected: isMoved && withNodes.has(name),
    })
  }
  return groups
}

function applyToSentinel(state: SentinelState, line: Line): void {
  const [value = ''] = line.args
  const option = SENTINEL_OPTIONS.get(line.word)
  if (option) setOption(option, state.options, line, value)
  else if (line.word === 'current-epoch') state.epoch = epochIn(line, value)
  else if (line.word === 'myid') {
    if (!/^\w{40}$/.test(value)) throw configError(line.origin, 'myid must be 40 letters and digits')
    state.id = value
  }
}

function applyToGroup(state: SentinelState, group: GroupState, line: Line): void {
  const [, first = '', second = '', third = ''] = line.args
  switch (line.word) {
    case 'monitor':
      return setOption(GROUP_OPTIONS.get('quorum')!, group.options, { ...line, word: 'the quorum' }, third)
    case 'config-epoch':
      return void (group.configEpoch = epochIn(line, first))
    case 'leader-epoch':
      return void (group.leaderEpoch = epochIn(line, first))
    case 'known-replica':
    case 'known-slave':
      return void group.replicas.push(addressIn(state, line))
    case 'known-sentinel':
      return void group.peers.push({ id: third, address: addressIn(state, line) })
    case 'rename-command':
      return renameCommand(group.options, first, second)
    default:
      return setOption(GROUP_OPTIONS.get(line.word)!, group.options, line, first)
  }
}

function setOption<Target>(
  option: Option<Target>,
  target: Target,
  { word, origin }: Line,
  value: string,
): void {
  if (!option.set(target, value)) throw configError(origin, `${word} must be ${option.expects}`)
}

function epochIn({ word, origin }: Line, text: string): number {
  const epoch = parseCount(text)
  if (epoch === undefined) throw configError(origin, `${word} must be a whole number`)
  return epoch
}

function addressIn({ options }: SentinelState, { args: [, host = '', portText], origin }: Line): Address {
  const port = parsePort(portText)
  if (port === undefined) throw configError(origin, 'the port must be from 1 to 65535')
  if (isUsableHost(host, options)) return { host, port }
  throw configError(origin, 'the host must be an IP address, or a name with "sentinel resolve-hostnames yes"')
}
