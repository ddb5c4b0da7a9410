import { SLOT_COUNT } from '../../../base/key-slot.js'
import type { Arguments } from '../../../engine/dispatch/arguments.js'
import type { FlagName } from '../../../engine/dispatch/command.js'
import type { ServerCommandDefinition } from '../../../engine/dispatch/server-command.js'
import type { ServerContext } from '../../../engine/dispatch/server-context.js'
import { excerpt } from '../../../engine/errors.js'
import { type Reply, ReplyError } from '../../../engine/resp/reply.js'
import type { ClusterNode } from '../node.js'
import type { Member } from '../protocol/member.js'
import type { View } from '../protocol/view.js'

/** A command that runs only in cluster mode. */
export interface NodeCommand extends Omit<ServerCommandDefinition, 'run'> {
  run(node: ClusterNode, args: Arguments, context: ServerContext): Reply
}

export const VARIES = ['nondeterministic_output']
export const CHANGES_VIEW: FlagName[] = ['admin', 'stale', 'no_async_loading']

/** A CLUSTER subcommand that only reports. */
export function report(
  name: string,
  arity: number,
  run: NodeCommand['run'],
  more: Partial<NodeCommand> = {},
): NodeCommand {
  return { name: `cluster|${name}`, arity, flags: ['stale'], run, ...more }
}

/** A CLUSTER subcommand that changes the view. It must refuse before it has changed anything. */
export function change(
  name: string,
  arity: number,
  run: NodeCommand['run'],
  more: Partial<NodeCommand> = {},
): NodeCommand {
  const runAsStep: NodeCommand['run'] = (node, args, context) => node.change(() => run(node, args, context))
  return report(name, arity, runAsStep, { flags: CHANGES_VIEW, ...more })
}

export function refuse(reason: string): never {
  throw new ReplyError(`ERR ${reason}`)
}

export function readSlot(args: Arguments): number {
  return args.integerIn(0, SLOT_COUNT - 1, 'ERR Invalid or out of range slot')
}

export function readMember(view: View, args: Arguments, unknown = 'Unknown node'): Member {
  const id = args.string()
  return view.members.get(id) ?? refuse(`${unknown} ${excerpt(id, 128)}`)
}
