import { ReplyError } from '../resp/reply.js'

/** The parts of Redis 7.0 that the engine leaves out, and their commands. */
export const UNSUPPORTED: Readonly<Record<string, readonly string[]>> = {
  modules: ['module|load', 'module|loadex', 'module|unload'],
  'a failover without Sentinel or a cluster': ['failover'],
}

/** Says why a command of Redis's is unknown here. It begins as Redis's error does, since clients test for that. */
export function unsupported(name: string, subcommand = ''): ReplyError | undefined {
  const [command, sub] = [name.toLowerCase(), subcommand.toLowerCase()]
  for (const [feature, names] of Object.entries(UNSUPPORTED)) {
    const reason = `Holdfast does not support ${feature}`
    if (names.includes(command)) return new ReplyError(`ERR unknown command '${name}': ${reason}`)
    if (names.includes(`${command}|${sub}`))
      return new ReplyError(`ERR unknown subcommand '${subcommand}': ${reason}`)
  }
  return undefined
}
