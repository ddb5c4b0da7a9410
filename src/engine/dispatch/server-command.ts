import type { Engine } from '../engine.js'
import type { CommandDefinition } from './command.js'
import type { ServerContext } from './server-context.js'

/** A command that needs more than one database's data: the client's session, or the engine's other parts. */
export interface ServerCommandDefinition extends CommandDefinition<ServerContext> {
  /** The flags to admit a call by, where they depend on the arguments, as on a script's shebang. */
  readonly flagsFor?: (engine: Engine, argv: readonly string[]) => number
}

export function defineServerCommand(definition: ServerCommandDefinition): ServerCommandDefinition {
  return definition
}
