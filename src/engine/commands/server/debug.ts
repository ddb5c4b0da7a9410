import { Arguments } from '../../dispatch/arguments.js'
import { defineHelp } from '../../dispatch/command.js'
import { type ServerCommandDefinition, defineServerCommand } from '../../dispatch/server-command.js'
import { noSuchKey, outOfMemory, subcommandSyntaxError } from '../../errors.js'
import { encodingOf } from '../../keyspace/value.js'
import { attribute, bigNumber, double, map, OK, push, type Reply, ReplyError } from '../../resp/reply.js'
import { sequence, set, status, verbatim } from '../../resp/reply.js'
import { detached } from '../../structures/mutable-string.js'
import { digestOfAll, digestOfValue } from './digest.js'

interface Subcommand {
  /** The least and the most arguments it takes. */
  readonly takes: readonly [number, number]
  readonly usage: string
  readonly run: ServerCommandDefinition['run']
}

/** What a DUMP payload holds besides the value: its type, a version and a checksum. */
const DUMP_FRAME_BYTES = 11

/** Redis's sample of each reply type, for testing clients. */
const SAMPLES = new Map<string, Reply>([
  ['string', 'Hello World'],
  ['integer', 12345],
  ['double', double(3.141)],
  ['bignum', bigNumber('1234567999999999999999999999999999999')],
  ['null', null],
  ['array', [0, 1, 2]],
  ['set', set([0, 1, 2])],
  ['map', map([0, false, 1, true, 2, false])],
  ['attrib', attribute(['key-popularity', ['key:123', 90]], 'Some real reply following the attribute')],
  ['push', sequence([push(['server-cpu-usage', 42]), 'Some real reply following the push reply'])],
  ['verbatim', verbatim('This is a verbatim\nstring')],
  ['true', true],
  ['false', false],
])

const SUBCOMMANDS: Record<string, Subcommand> = {
  digest: { takes: [0, 0], usage: '', run: (context) => status(digestOfAll(context)) },
  'digest-value': {
    takes: [0, Infinity],
    usage: '<key> [<key> ...]',
    run: (context, args) => args.rest().map((key) => status(digestOfValue(context, key))),
  },
  error: { takes: [1, 1], usage: '<text>', run: (_, args) => new ReplyError(args.string()) },
  log: {
    takes: [1, 1],
    usage: '<text>',
    run({ engine }, args) {
      engine.log('warning', `DEBUG LOG: ${args.string()}`)
      return OK
    },
  },
  object: {
    takes: [1, 1],
    usage: '<key>',
    run(context, args) {
      const { commands, keyspace } = context.engine
      const { table } = context.db
      const key = args.key()
      const row = table.indexOf(key)
      if (row < 0) throw noSuchKey()
      const usage = table.usageAt(row)
      const dump =
        context.db.isLive(key) && commands.named('dump')?.run(context, new Arguments(['dump', key]))
      table.setUsageAt(row, usage)
      const length = typeof dump === 'string' ? dump.length - DUMP_FRAME_BYTES : 0
      const idle = Math.floor(keyspace.usage.idleMs(usage) / 1000)
      const encoding = encodingOf(table.valueAt(row))
      return status(
        `Value at:0x0 refcount:1 encoding:${encoding} serializedlength:${length} lru:${usage >>> 0} lru_seconds_idle:${idle}`,
      )
    },
  },
  populate: {
    takes: [1, 3],
    usage: '<count> [<prefix>] [<size>]',
    run({ db, engine }, args) {
      const count = args.count()
      const prefix = args.done ? 'key' : args.string()
      const size = args.done ? 0 : args.count()
      for (let index = 0; index < count; index++) {
        if (!engine.memory.makeRoom()) throw outOfMemory()
        const key = detached(`${prefix}:${index}`)
        const value = size === 0 ? `value:${index}` : `value:${index}`.padEnd(size, '\0').slice(0, size)
        if (!db.has(key)) db.set(key, detached(value), 'set')
      }
      return OK
    },
  },
  protocol: {
    takes: [1, 1],
    usage: '<type>',
    run({ protocol }, args) {
      const name = args.string().toLowerCase()
      if (name === 'push' && protocol === 2)
        throw new ReplyError('ERR RESP2 is not supported by this command')
      const sample = SAMPLES.get(name)
      if (sample !== undefined) return sample
      const names = [...SAMPLES.keys()].join('|')
      throw new ReplyError(`ERR Wrong protocol type name. Please use one of the following: ${names}`)
    },
  },
  // Lists here have one form for elements of any size, so there is nothing to tune.
  'quicklist-packed-threshold': { takes: [1, 1], usage: '<size>', run: () => OK },
  'set-active-expire': {
    takes: [1, 1],
    usage: '<0|1>',
    run({ engine: { keyspace } }, args) {
      keyspace.expiry.isEnabled = Boolean(parseInt(args.string()))
      keyspace.expiry.resume()
      return OK
    },
  },
  'set-disable-deny-scripts': {
    takes: [1, 1],
    usage: '<0|1>',
    run({ engine }, args) {
      engine.scripts.mayCallAnything = Boolean(parseInt(args.string()))
      return OK
    },
  },
  sleep: {
    takes: [1, 1],
    usage: '<seconds>',
    run(_, args) {
      // The whole server stands still, as Redis does.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, parseFloat(args.string()) * 1000 || 0)
      return OK
    },
  },
}

export const debug = defineServerCommand({
  name: 'debug',
  arity: -2,
  flags: ['admin', 'noscript', 'loading', 'stale', 'protected'],
  run(context, args) {
    const name = args.string().toLowerCase()
    const { debugCommands } = context.engine
    if (name === 'help' && args.done) {
      const own = Object.entries(SUBCOMMANDS).map(([each, { usage }]) =>
        `${each.toUpperCase()} ${usage}`.trim(),
      )
      const added = [...debugCommands.keys()].map((each) => each.toUpperCase())
      return defineHelp('debug', [...own, ...added].sort()).run(context, args)
    }
    const own = Object.hasOwn(SUBCOMMANDS, name) ? SUBCOMMANDS[name] : undefined
    const fits = own !== undefined && args.remaining >= own.takes[0] && args.remaining <= own.takes[1]
    const run = debugCommands.get(name) ?? (fits ? own.run : undefined)
    if (run === undefined) throw subcommandSyntaxError(args.argv)
    return run(context, args)
  },
})
