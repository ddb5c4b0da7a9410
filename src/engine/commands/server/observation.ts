import { defineHelp, type FlagName } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { subcommandSyntaxError } from '../../errors.js'
import { INT64_MAX } from '../../numbers/integers.js'
import { NO_REPLY, OK, ReplyError, verbatim } from '../../resp/reply.js'

export const time = defineServerCommand({
  name: 'time',
  arity: 1,
  flags: ['loading', 'stale', 'fast'],
  tips: ['nondeterministic_output'],
  run({ engine }) {
    const [seconds, micros] = engine.preciseTime()
    return [String(seconds), String(micros)]
  },
})

export const info = defineServerCommand({
  name: 'info',
  arity: -1,
  flags: ['loading', 'stale'],
  categories: ['dangerous'],
  tips: ['nondeterministic_output', 'request_policy:all_shards', 'response_policy:special'],
  run: ({ engine }, args) => verbatim(engine.info.render(args.rest())),
})

export const monitor = defineServerCommand({
  name: 'monitor',
  arity: 1,
  flags: ['admin', 'noscript', 'loading', 'stale'],
  run({ canBlock, engine, session }) {
    if (!canBlock) throw new ReplyError("ERR MONITOR isn't allowed for DENY BLOCKING client")
    if (session.isMonitor || session.role === 'replica') return NO_REPLY
    engine.monitors.add(session)
    return OK
  },
})

const slowlogFlags: FlagName[] = ['admin', 'loading', 'stale']

export const slowlogGet = defineServerCommand({
  name: 'slowlog|get',
  arity: -2,
  flags: slowlogFlags,
  tips: ['request_policy:all_nodes', 'nondeterministic_output'],
  run({ engine }, args) {
    if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
    const count = args.done
      ? 10
      : args.integerIn(-1, INT64_MAX, 'ERR count should be greater than or equal to -1')
    return engine.slowlog.newest(count === -1 ? Infinity : count)
  },
})

export const slowlogLen = defineServerCommand({
  name: 'slowlog|len',
  arity: 2,
  flags: slowlogFlags,
  tips: ['request_policy:all_nodes', 'response_policy:agg_sum', 'nondeterministic_output'],
  run: ({ engine }) => engine.slowlog.length,
})

export const slowlogReset = defineServerCommand({
  name: 'slowlog|reset',
  arity: 2,
  flags: slowlogFlags,
  tips: ['request_policy:all_nodes', 'response_policy:all_succeeded'],
  run({ engine }) {
    engine.slowlog.reset()
    return OK
  },
})

export const slowlogHelp = defineHelp('slowlog', [
  'GET [<count>]',
  '    The latest entries (default: 10, -1 for all): id, time, microseconds, arguments, address and client name.',
  'LEN',
  '    The number of entries.',
  'RESET',
  '    Remove all entries.',
])
