import { createHash } from 'node:crypto'
import { badArgument } from '../base/arguments.js'
import { READ_EPOCH } from '../client/topology/epoch.js'
import { PROBE } from '../client/topology/handshake.js'

/** A command as it reached the server. */
export interface LoggedCommand {
  /** In upper case, such as `'MGET'`. */
  readonly name: string
  /** Read as UTF-8. */
  readonly args: readonly string[]
  /** The script's SHA-1, for EVAL and EVALSHA alike. */
  readonly sha?: string
  /** Who sent it: `'app-1'`, `'client-2'` and so on, in the order they were made. */
  readonly from: string
  /** Its connection, counted from 1 in the order they were opened. */
  readonly connection: number
}

/**
 * Picks commands: by name in any letter case, by a pattern over `NAME arg arg…`, or by a function.
 * Left out, it picks every command but a connection's housekeeping, such as HELLO, INFO and PING. Only a function sees
 * the scripts and the WAIT with which Holdfast examines a server.
 *
 * @example kit.commands(/^SET session:/)
 */
export type CommandMatch = string | RegExp | ((command: LoggedCommand) => boolean)

export type CommandTest = (command: LoggedCommand) => boolean

const HOUSEKEEPING = new Set(
  'ASKING AUTH CLIENT CLUSTER COMMAND CONFIG HELLO INFO PING QUIT READONLY ROLE SCRIPT SELECT'.split(' '),
)

export function isExamination({ name, args, sha }: LoggedCommand): boolean {
  return sha === PROBE.sha || sha === READ_EPOCH.sha || (name === 'WAIT' && args.join(' ') === '0 1')
}

export function compileMatch(match: CommandMatch | undefined): CommandTest {
  if (typeof match === 'function') return match
  const test = compileByText(match)
  return (command) => test(command) && !isExamination(command)
}

function compileByText(match: string | RegExp | undefined): CommandTest {
  if (match === undefined) return ({ name }) => !HOUSEKEEPING.has(name)
  // `search`, because `test` remembers its place in a global pattern.
  if (match instanceof RegExp) return ({ name, args }) => [name, ...args].join(' ').search(match) >= 0
  if (typeof match === 'string' && /^\S+$/.test(match)) return ({ name }) => name === match.toUpperCase()
  throw badArgument('match', "one command name such as 'GET', a RegExp or a function", match)
}

export function describeCommand(words: string[], from: string, connection: number): LoggedCommand {
  const [first = '', ...args] = words.map((word) => Buffer.from(word, 'latin1').toString())
  const name = first.toUpperCase()
  const command = { name, args, from, connection }
  const script = words[1] ?? ''
  if (name.startsWith('EVALSHA')) return { ...command, sha: script.toLowerCase() }
  if (name.startsWith('EVAL')) {
    return { ...command, sha: createHash('sha1').update(script, 'latin1').digest('hex') }
  }
  return command
}
