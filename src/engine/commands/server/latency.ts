import { defineHelp } from '../../dispatch/command.js'
import type { Command } from '../../dispatch/command-table.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { excerpt } from '../../errors.js'
import type { SpikeHistory } from '../../observe/latency.js'
import { map, ReplyError, verbatim } from '../../resp/reply.js'
import { latencyThreshold } from '../../settings/general.js'

const GRAPH_COLUMNS = 40

const report = {
  flags: ['admin', 'noscript', 'loading', 'stale'],
  tips: ['nondeterministic_output', 'request_policy:all_nodes', 'response_policy:special'],
} as const

function range({ spikes }: SpikeHistory): { low: number; high: number } {
  const times = spikes.map(({ milliseconds }) => milliseconds)
  return { low: Math.min(...times), high: Math.max(...times) }
}

function summary(event: string, history: SpikeHistory): string {
  const { low, high } = range(history)
  return `${event} - high ${high} ms, low ${low} ms (all time high ${history.worstEver} ms)\n`
}

export const latest = defineServerCommand({
  ...report,
  name: 'latency|latest',
  arity: 2,
  run: ({ engine }) =>
    [...engine.latency.events].map(([event, { spikes, worstEver }]) => {
      const { second, milliseconds } = spikes.at(-1)!
      return [event, second, milliseconds, worstEver]
    }),
})

export const history = defineServerCommand({
  ...report,
  name: 'latency|history',
  arity: 3,
  run: ({ engine }, args) =>
    engine.latency.events
      .get(args.string())
      ?.spikes.map(({ second, milliseconds }) => [second, milliseconds]) ?? [],
})

export const graph = defineServerCommand({
  ...report,
  name: 'latency|graph',
  arity: 3,
  run({ engine, now }, args) {
    const event = args.string()
    const found = engine.latency.events.get(event)
    if (found === undefined) throw new ReplyError(`ERR No samples available for event '${excerpt(event)}'`)
    const { high } = range(found)
    const bars = found.spikes.map(({ second, milliseconds }) => {
      const age = `${Math.floor(now / 1000) - second} s ago`.padStart(12)
      return `${age} ${'#'.repeat(Math.ceil((GRAPH_COLUMNS * milliseconds) / high))} ${milliseconds} ms\n`
    })
    return verbatim(summary(event, found) + bars.join(''))
  },
})

export const doctor = defineServerCommand({
  ...report,
  name: 'latency|doctor',
  arity: 2,
  run({ engine: { latency }, settings }) {
    const threshold = settings.get(latencyThreshold)
    const findings = [...latency.events].map(([event, each]) => summary(event, each)).join('')
    if (findings !== '') return verbatim(`${findings}SLOWLOG GET names the slow commands.\n`)
    return verbatim(
      threshold === 0
        ? 'Latency monitoring is off. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n'
        : `No command has taken ${threshold} ms or more.\n`,
    )
  },
})

export const reset = defineServerCommand({
  ...report,
  name: 'latency|reset',
  arity: -2,
  tips: ['request_policy:all_nodes', 'response_policy:all_succeeded'],
  run: ({ engine: { latency } }, args) =>
    (args.done ? [...latency.events.keys()] : args.rest()).filter((event) =>
      latency.events.delete(event.toLowerCase()),
    ).length,
})

const withSubcommands = (command?: Command) =>
  command ? [command, ...(command.subcommands?.values() ?? [])] : []

export const histogram = defineServerCommand({
  ...report,
  name: 'latency|histogram',
  arity: -2,
  run({ engine: { commands } }, args) {
    const asked = args.done ? commands.all() : args.rest().map((name) => commands.named(name))
    return map(
      asked
        .flatMap(withSubcommands)
        .flatMap(({ name, durations }) =>
          durations
            ? [name, map(['calls', durations.total, 'histogram_usec', map(durations.cumulative())])]
            : [],
        ),
    )
  },
})

export const help = defineHelp('latency', [
  'DOCTOR',
  '    A summary of the spikes that passed latency-monitor-threshold.',
  'GRAPH <event> | HISTORY <event>',
  '    The latest spikes of "command" or "fast-command", drawn or as times and milliseconds.',
  'HISTOGRAM [<command> ...]',
  '    How many calls of each command ended within 1, 2, 4, ... microseconds.',
  'LATEST',
  '    For each event: the time and the milliseconds of its last spike, and its worst.',
  'RESET [<event> ...]',
  '    Forget the spikes of these events, or of all.',
])
