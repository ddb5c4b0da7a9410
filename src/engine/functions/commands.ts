import { weighedPattern } from '../commands/pattern.js'
import { defineHelp } from '../dispatch/command.js'
import { defineServerCommand, type ServerCommandDefinition } from '../dispatch/server-command.js'
import { excerpt, subcommandSyntaxError } from '../errors.js'
import { compileGlob } from '../glob.js'
import { trimLineBreaks } from '../lua/redis/error-tables.js'
import { defineKill, defineRunner, readKeys } from '../lua/redis/runner.js'
import { FLAGS } from '../lua/redis/shebang.js'
import { map, OK, type Reply, ReplyError, set, status } from '../resp/reply.js'
import { Libraries, type RegisteredFunction } from './libraries.js'
import { ENGINE_NAME } from './metadata.js'
import { codesIn, dumpLibraries } from './payload.js'

const ON_EVERY_SHARD = ['request_policy:all_shards', 'response_policy:all_succeeded']

function defineCall(name: string): ServerCommandDefinition {
  return defineRunner(name, {
    peek: ({ keyspace }, text) => keyspace.libraries.findFunction(text),
    run(context, args, isReadOnly) {
      const { functions, keyspace } = context.engine
      const registered = keyspace.libraries.findFunction(args.string())
      if (registered === undefined) throw new ReplyError('ERR Function not found')
      const keys = readKeys(args, 'ERR Bad number of keys provided')
      return functions.call(context, registered, { name, keys, args: args.rest(), isReadOnly })
    },
  })
}

export const call = defineCall('fcall')
export const callReadOnly = defineCall('fcall_ro')
export const kill = defineKill('function|kill')

export const load = defineServerCommand({
  name: 'function|load',
  arity: -3,
  flags: ['write', 'denyoom', 'noscript'],
  tips: ON_EVERY_SHARD,
  run({ engine: { functions, keyspace }, isReplaying }, args) {
    const replaces = args.remaining > 1
    while (args.remaining > 1) {
      if (!args.accept('REPLACE'))
        throw new ReplyError(trimLineBreaks(`ERR Unknown option given: ${excerpt(args.string())}`))
    }
    const name = functions.load(args.string(), keyspace.libraries, { replaces, isAccepted: isReplaying })
    keyspace.changes++
    return name
  },
})

export const remove = defineServerCommand({
  name: 'function|delete',
  arity: 3,
  flags: ['write', 'noscript'],
  tips: ON_EVERY_SHARD,
  run({ engine: { keyspace } }, args) {
    if (!keyspace.libraries.delete(args.string())) throw new ReplyError('ERR Library not found')
    keyspace.changes++
    return OK
  },
})

export const flush = defineServerCommand({
  name: 'function|flush',
  arity: -2,
  flags: ['write', 'noscript'],
  tips: ON_EVERY_SHARD,
  run({ engine: { keyspace } }, args) {
    if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
    if (!(args.done || args.accept('SYNC') || args.accept('ASYNC')))
      throw new ReplyError('ERR FUNCTION FLUSH only supports SYNC|ASYNC option')
    keyspace.libraries.clear()
    keyspace.changes++
    return OK
  },
})

export const dump = defineServerCommand({
  name: 'function|dump',
  arity: 2,
  flags: ['noscript'],
  run: ({ engine, settings }) => dumpLibraries(engine.keyspace.libraries, settings),
})

export const restore = defineServerCommand({
  name: 'function|restore',
  arity: -3,
  flags: ['write', 'denyoom', 'noscript'],
  tips: ON_EVERY_SHARD,
  run({ engine: { functions, keyspace }, isReplaying, memory }, args) {
    if (args.remaining > 2) throw subcommandSyntaxError(args.argv)
    const payload = args.string()
    const policy = args.done ? 'APPEND' : args.keyword()
    if (!['FLUSH', 'APPEND', 'REPLACE'].includes(policy))
      throw new ReplyError('ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.')

    const restored = new Libraries()
    for (const code of codesIn(payload, memory.heapRoom)) {
      functions.load(code, restored, { isAccepted: isReplaying })
      memory.requireRoom(restored.bytes)
      memory.requireRoomToStore(restored.bytes)
    }
    const { libraries } = keyspace
    const taken = policy === 'APPEND' ? restored.all().find(({ name }) => libraries.has(name)) : undefined
    if (taken) throw new ReplyError(`ERR Library ${taken.name} already exists`)
    if (policy === 'FLUSH') libraries.clear()
    libraries.put(restored.all())
    keyspace.changes++
    return OK
  },
})

function describe({ name, description, flags }: RegisteredFunction): Reply {
  const words = FLAGS.filter((flag) => flags.has(flag)).map(status)
  return map(['name', name, 'description', description ?? null, 'flags', set(words)])
}

export const list = defineServerCommand({
  name: 'function|list',
  arity: -2,
  flags: ['noscript'],
  tips: ['nondeterministic_output_order'],
  run({ engine }, args) {
    let withCode = false
    let pattern: string | undefined
    while (!args.done) {
      if (!withCode && args.accept('WITHCODE')) withCode = true
      else if (pattern !== undefined || !args.accept('LIBRARYNAME'))
        throw new ReplyError(`ERR Unknown argument ${excerpt(args.string())}`)
      else if (args.done) throw new ReplyError('ERR library name argument was not given')
      else pattern = args.string()
    }
    const matches = compileGlob(weighedPattern(engine.memory, pattern ?? '*'), true)
    return engine.keyspace.libraries
      .all()
      .filter(({ name }) => matches(name))
      .map(({ name, functions, code }) =>
        map([
          ...['library_name', name, 'engine', ENGINE_NAME, 'functions', functions.map(describe)],
          ...(withCode ? ['library_code', code] : []),
        ]),
      )
  },
})

export const stats = defineServerCommand({
  name: 'function|stats',
  arity: 2,
  flags: ['noscript', 'allow_busy'],
  tips: ['nondeterministic_output', 'request_policy:all_shards', 'response_policy:special'],
  run({ engine }) {
    const { size, functionCount } = engine.keyspace.libraries
    const counts = map(['libraries_count', size, 'functions_count', functionCount])
    return map(['running_script', null, 'engines', map([ENGINE_NAME, counts])])
  },
})

export const help = defineHelp('function', [
  'DELETE <library>',
  '    Remove a library and its functions.',
  'DUMP',
  '    Return all libraries as a payload for RESTORE.',
  'FLUSH [ASYNC|SYNC]',
  '    Remove all libraries.',
  'KILL',
  '    Finds nothing to kill: a function is stopped when it passes lua-time-limit.',
  'LIST [LIBRARYNAME <pattern>] [WITHCODE]',
  '    Describe the libraries and their functions.',
  'LOAD [REPLACE] <code>',
  '    Add a library, whose first line is "#!lua name=<library>", and return its name.',
  'RESTORE <payload> [FLUSH|APPEND|REPLACE]',
  '    Add the libraries of a dump: in place of all, beside the others (the default), or over their namesakes.',
  'STATS',
  '    Count the libraries and their functions.',
])
