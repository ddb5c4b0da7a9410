import { type Edit, editConfigFile, NO_EDIT } from '../config/rewrite.js'
import { GROUP_OPTIONS, type Option, SENTINEL_OPTIONS } from './options.js'
import { type GroupState, newGroupState, newSentinelState, type SentinelState } from './protocol/state.js'

type Words = (string | number)[]

/** The words of each `sentinel` directive that gives this state, as redis-sentinel reads them too. */
function directivesOfState({ id, epoch, options, groups }: SentinelState): string[][] {
  const lines = [
    ['myid', id],
    ['current-epoch', epoch],
    ...changed(SENTINEL_OPTIONS, options, newSentinelState(id).options),
    ...groups.flatMap(groupLines),
  ]
  return lines.map((words) => words.map(String))
}

function groupLines({
  name,
  primary,
  options,
  configEpoch,
  leaderEpoch,
  replicas,
  peers,
}: GroupState): Words[] {
  const defaults = newGroupState(name, primary, options.quorum).options
  const lines: Words[] = [
    ['monitor', primary.host, primary.port, options.quorum],
    ...changed(GROUP_OPTIONS, options, defaults),
    ...[...options.renamed].map((names) => ['rename-command', ...names]),
    ['config-epoch', configEpoch],
    ['leader-epoch', leaderEpoch],
    ...replicas.map(({ host, port }) => ['known-replica', host, port]),
    ...peers.map(({ id, address }) => ['known-sentinel', address.host, address.port, id]),
  ]
  return lines.map(([word, ...args]) => [word!, name, ...args])
}

function changed<Target>(table: Map<string, Option<Target>>, target: Target, defaults: Target): Words[] {
  return [...table].flatMap(([word, { get }]) => (get(target) === get(defaults) ? [] : [[word, get(target)]]))
}

/** Replaces the file's `sentinel` lines with those of `state`, at its end after a blank line. */
export function writeState(file: string, state: SentinelState, users: Edit = NO_EDIT): void {
  const added = [[], ...directivesOfState(state).map((words) => ['sentinel', ...words])]
  editConfigFile(file, [users, { outdates: ({ name }) => name === 'sentinel', added }])
}
