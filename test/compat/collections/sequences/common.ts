import { normalised } from '../../rig/commands.js'

export const KEYS = ['k0', 'k1', 'k2', 'k3']

/** What happens to keys of every type. */
export const keyCommands = [
  (g) => ['OBJECT', 'ENCODING', g.key()],
  (g) =>
    g.pick(
      ['DEL', g.key()],
      { steps: ['DEL k1', ['COPY', g.key(), 'k1']] },
      ['SET', 'k3', 'text'],
      ['EXISTS', g.key()],
    ),
]

/** A blocking command where it cannot block. */
export const inTransaction = (command) => ({ steps: ['MULTI', command, 'EXEC'] })

export const timeout = (g) => (g.chance(0.2) ? g.pick('-1', 'x', '', '0.001', '1.5') : 0)

export function keysWithCount(g) {
  const keys = g.repeat(1, 3, g.key)
  return [g.chance(0.05) ? g.integer(-1, 4) : keys.length, keys]
}

export const scanOptions = (g) => [g.maybe('MATCH', g.pick('*', 'a*', '?', '[a-c1]', '1*')), 'COUNT', 1000]

/** A whole scan in one call, with its items in any order. */
export const wholeScan = (command, groupSize) =>
  normalised(command, (reply) => {
    if (!Array.isArray(reply.value)) return reply
    const [cursor, { value: items }] = reply.value
    const groups = items.flatMap((_, i) =>
      i % groupSize ? [] : JSON.stringify(items.slice(i, i + groupSize)),
    )
    return { ...reply, value: [cursor, { type: '*', value: groups.sort().join() }] }
  })

/** A spoiled scan would stop halfway, at a place that is unspecified. */
export const isNotScan = ([name]) => !/^.scan$/i.test(name)

/** A count for a random sample. Redis would take for ever over a huge negative one. */
export const sampleSize = (g) =>
  g.chance(0.1)
    ? g.pick('-9223372036854775808', '9223372036854775807', '4611686018427387904', 'x', '')
    : g.int(-5, 9)
