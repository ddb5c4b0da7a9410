import { createHash } from 'node:crypto'
import { ALL_TARGETS, Target } from '../../effects.js'
import type { Engine, LogLevel } from '../../engine.js'

import { ReplyError } from '../../resp/reply.js'
import { REDIS_VERSION } from '../../version.js'
import type { Arguments } from '../runtime/arguments.js'
import { spend } from '../runtime/budget.js'
import { LuaError, requireHeadroom } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { asNumber, asString, NO_RESULTS, type Value } from '../runtime/values.js'
import { errorTable } from './error-tables.js'
import { fromReply } from './from-reply.js'
import { type ScriptRun, spell, type Word } from './script-run.js'

const LOG_LEVELS: readonly LogLevel[] = ['debug', 'verbose', 'notice', 'warning']
const STEPS_PER_COMMAND = 16

export function sha1(bytes: string): string {
  return createHash('sha1').update(bytes, 'latin1').digest('hex')
}

export function raise(message: string): never {
  throw new LuaError(errorTable(`ERR ${message}`))
}

function areWords(values: Arguments): values is readonly Word[] {
  for (const value of values) if (typeof value !== 'string' && typeof value !== 'number') return false
  return true
}

/** The command that `args` spell, or else an error table. */
function commandOf(args: Arguments): readonly Word[] | LuaTable {
  if (args.length === 0) return errorTable('ERR Please specify at least one argument for this redis lib call')
  return areWords(args) ? args : errorTable('ERR Lua redis lib command arguments must be strings or integers')
}

function replyMaker(make: (text: string) => LuaTable) {
  return (...args: Arguments) =>
    args.length === 1 && typeof args[0] === 'string'
      ? make(args[0])
      : errorTable('ERR wrong number or type of arguments')
}

const integerOf = (value: Value) => Math.trunc(asNumber(value) ?? 0)

/** The `redis` table. `current` gives the run in progress. */
export function redisLibrary(engine: Engine, current: () => ScriptRun): Record<string, Value> {
  function call(args: Value[], raisesErrors: boolean): Value {
    const argv = commandOf(args)
    if (argv instanceof LuaTable) {
      if (raisesErrors) throw new LuaError(argv)
      return argv
    }
    // Both come first: a command that was cut short could leave its data half changed.
    spend(STEPS_PER_COMMAND + argv.length)
    requireHeadroom()
    const run = current()
    const reply = run.call(argv)
    const value = fromReply(reply, run.caller.protocol)
    if (raisesErrors && typeof reply === 'object' && reply instanceof ReplyError) throw new LuaError(value)
    return value
  }

  return {
    ...Object.fromEntries(LOG_LEVELS.map((level, number) => [`LOG_${level.toUpperCase()}`, number])),
    REPL_NONE: 0,
    REPL_AOF: Target.log,
    REPL_SLAVE: Target.replicas,
    REPL_REPLICA: Target.replicas,
    REPL_ALL: ALL_TARGETS,
    REDIS_VERSION,
    REDIS_VERSION_NUM: REDIS_VERSION.split('.').reduce((number, part) => number * 256 + Number(part), 0),

    call: (...args) => call(args, true),
    pcall: (...args) => call(args, false),
    error_reply: replyMaker((text) => errorTable(text.replace(/^-/, ''))),
    status_reply: replyMaker((ok) => LuaTable.of({ ok })),
    // A script always goes to replicas as its effects, and no debugger is ever attached.
    replicate_commands: () => true,
    breakpoint: () => false,
    debug: () => NO_RESULTS,

    sha1hex(...args) {
      if (args.length !== 1) raise('wrong number of arguments')
      const bytes = asString(args[0]) ?? ''
      spend(STEPS_PER_COMMAND)
      return sha1(bytes)
    },
    log(...args) {
      if (args.length < 2) raise('redis.log() requires two arguments or more.')
      if (asNumber(args[0]) === undefined) raise('First argument must be a number (log level).')
      const level = LOG_LEVELS[integerOf(args[0])] ?? raise('Invalid debug level.')
      spend(STEPS_PER_COMMAND)
      engine.log(
        level,
        args
          .slice(1)
          .flatMap((part) => asString(part) ?? [])
          .join(' '),
      )
      return NO_RESULTS
    },
    setresp(...args) {
      if (args.length !== 1) raise('redis.setresp() requires one argument.')
      const version = integerOf(args[0])
      current().caller.protocol =
        version === 2 || version === 3 ? version : raise('RESP version must be 2 or 3.')
      return NO_RESULTS
    },
    set_repl(...args) {
      if (args.length !== 1) raise('redis.set_repl() requires two arguments.')
      const targets = integerOf(args[0])
      if (targets & ~ALL_TARGETS)
        raise('Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.')
      current().caller.effectTargets = targets
      return NO_RESULTS
    },
    acl_check_cmd(...args) {
      const argv = commandOf(args)
      if (argv instanceof LuaTable) throw new LuaError(argv)
      const words = argv.map(spell)
      const command = engine.commands.find(words) ?? raise('Invalid command passed to redis.acl_check_cmd()')
      return current().caller.mayCall(command, words)
    },
  }
}
