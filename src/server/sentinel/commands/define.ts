import type { Arguments } from '../../../engine/dispatch/arguments.js'
import { type ServerCommandDefinition, defineServerCommand } from '../../../engine/dispatch/server-command.js'
import { OK, type Reply, ReplyError } from '../../../engine/resp/reply.js'
import type { Group } from '../protocol/group.js'
import type { Sentinel } from '../protocol/sentinel.js'

export function subcommand(
  name: string,
  arity: number,
  run: ServerCommandDefinition['run'],
): ServerCommandDefinition {
  return defineServerCommand({ name: `sentinel|${name}`, arity, flags: ['admin'], run })
}

/** The group that the next argument names. */
export function groupIn({ groups }: Sentinel, args: Arguments): Group {
  const group = groups.get(args.string())
  if (group === undefined) throw new ReplyError('ERR No such master with that name')
  return group
}

export function saveAndReply(sentinel: Sentinel): Reply {
  return sentinel.save() ? OK : new ReplyError('ERR Failed to save config file. Check server logs.')
}
