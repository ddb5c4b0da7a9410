import { defineHelp, type FlagName } from '../../../engine/dispatch/command.js'
import type { ServerCommandDefinition } from '../../../engine/dispatch/server-command.js'
import type { Engine } from '../../../engine/engine.js'
import { OK } from '../../../engine/resp/reply.js'
import type { ClusterNode } from '../node.js'
import { membershipCommands } from './membership.js'
import { reports } from './reports.js'
import { slotCommands } from './slots.js'
import { type NodeCommand, refuse } from './subcommand.js'

function sessionSwitch(
  name: string,
  flags: FlagName[],
  field: 'asking' | 'readOnly',
  isOn: boolean,
): NodeCommand {
  return {
    name,
    arity: 1,
    flags,
    categories: ['connection'],
    run(_node, _args, { session }) {
      session[field] = isOn
      return OK
    },
  }
}

const help = defineHelp('cluster', [
  'INFO | NODES | SLOTS | SHARDS | LINKS | MYID',
  '    The cluster as this node sees it.',
  'REPLICAS <node-id> | COUNT-FAILURE-REPORTS <node-id>',
  "    A primary's replicas, and how many primaries cannot reach a node.",
  'KEYSLOT <key> | COUNTKEYSINSLOT <slot> | GETKEYSINSLOT <slot> <count>',
  "    A key's slot, and a slot's keys on this node.",
  'MEET <ip> <port> [<bus-port>] | FORGET <node-id> | RESET [HARD|SOFT]',
  '    Joins a node, drops one, or drops all.',
  'ADDSLOTS <slot> ... | ADDSLOTSRANGE <first> <last> ...',
  '    Gives free slots to this node.',
  'DELSLOTS <slot> ... | DELSLOTSRANGE <first> <last> ... | FLUSHSLOTS',
  "    Frees the named slots, or all of this node's.",
  'SETSLOT <slot> (IMPORTING <node-id>|MIGRATING <node-id>|STABLE|NODE <node-id>)',
  '    The steps of moving a slot.',
  'REPLICATE <node-id> | FAILOVER [FORCE|TAKEOVER]',
  "    Makes this node a replica, or has it take its primary's place.",
  'SET-CONFIG-EPOCH <epoch> | BUMPEPOCH | SAVECONFIG',
  '    Sets or raises the config epoch, or writes the state file again.',
])

const COMMANDS: readonly NodeCommand[] = [
  ...reports,
  ...slotCommands,
  ...membershipCommands,
  { ...help, run: (_, args, context) => help.run(context, args) },
  sessionSwitch('asking', ['fast'], 'asking', true),
  sessionSwitch('readonly', ['loading', 'stale', 'fast'], 'readOnly', true),
  sessionSwitch('readwrite', ['loading', 'stale', 'fast'], 'readOnly', false),
]

const DISABLED = COMMANDS.map((command) => ({
  ...command,
  run: () => refuse('This instance has cluster support disabled'),
}))

export function addClusterCommands(engine: Engine, node: ClusterNode | undefined): void {
  if (node === undefined) return engine.commands.add('cluster', DISABLED)
  const bind = (command: NodeCommand): ServerCommandDefinition => ({
    ...command,
    run: (context, args) => command.run(node, args, context),
  })
  engine.commands.add('cluster', COMMANDS.map(bind))
}
