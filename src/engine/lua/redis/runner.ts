import type { Arguments } from '../../dispatch/arguments.js'
import { Flag, type FlagName } from '../../dispatch/command.js'
import { countedKeys, flagged } from '../../dispatch/keys.js'
import { defineServerCommand, type ServerCommandDefinition } from '../../dispatch/server-command.js'
import type { ServerContext } from '../../dispatch/server-context.js'
import type { Engine } from '../../engine.js'
import { type Reply, ReplyError } from '../../resp/reply.js'
import { admissionFlags, type ScriptFlags } from './shebang.js'

// What the commands of scripts and those of functions have in common.

interface Runner {
  /** What the command's first argument would run, if that is known. */
  readonly peek: (engine: Engine, text: string) => { readonly flags: ScriptFlags | undefined } | undefined
  readonly run: (context: ServerContext, args: Arguments, isReadOnly: boolean) => Reply
}

/** A command that runs Lua, and is admitted by the flags of what it runs. */
export function defineRunner(name: string, { peek, run }: Runner): ServerCommandDefinition {
  const isReadOnly = name.endsWith('_ro')
  const flags: FlagName[] = [
    'noscript',
    'stale',
    'skip_monitor',
    'no_mandatory_keys',
    isReadOnly ? 'readonly' : 'may_replicate',
  ]
  const mask = flags.reduce((all, flag) => all | Flag[flag], 0)
  return defineServerCommand({
    name,
    arity: -3,
    flags,
    keys: isReadOnly
      ? flagged(countedKeys(2), 'RO', 'access')
      : flagged(countedKeys(2), 'RW', 'access', 'update'),
    flagsFor(engine, argv) {
      const program = peek(engine, argv[1] ?? '')
      return program === undefined ? mask : admissionFlags(mask, program.flags)
    },
    run: (context, args) => run(context, args, isReadOnly),
  })
}

/** Reads `numkeys` and that many keys. */
export function readKeys(args: Arguments, notInteger?: string): string[] {
  const count = args.integer(notInteger)
  if (count > args.remaining) throw new ReplyError("ERR Number of keys can't be greater than number of args")
  if (count < 0) throw new ReplyError("ERR Number of keys can't be negative")
  return args.take(count)
}

export function defineKill(name: string): ServerCommandDefinition {
  return defineServerCommand({
    name,
    arity: 2,
    flags: ['noscript', 'allow_busy'],
    tips: ['request_policy:all_shards', 'response_policy:one_succeeded'],
    // No command is served while a script runs: one that takes too long stops itself.
    run: () => new ReplyError('NOTBUSY No scripts in execution right now.'),
  })
}
