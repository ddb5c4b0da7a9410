import { Flag } from '../../../src/engine/dispatch/command.js'
import { range, START } from '../engine/harness.js'

// Commands are made from the syntax that COMMAND DOCS gives, so a new write command is covered as soon as it is added.

/** Low thresholds, so that the `large` keys have the full forms and the `small` ones soon get them. */
export const THRESHOLDS = {
  'hash-max-listpack-entries': 8,
  'set-max-intset-entries': 8,
  'zset-max-listpack-entries': 8,
  'stream-node-max-entries': 4,
}

/** Every element is a small number, which also serves as a score, an index, a count or an id. */
const LARGEST = 24
const FILLERS = {
  string: (key, size) => [['SET', key, size > 9 ? 'x'.repeat(300) : 7]],
  bitmap: (key, size) => [['SETRANGE', key, 0, 'x'.repeat(size * 12)]],
  hash: (key, size, g) => [
    ['HSET', key, ...range(size, (at) => [at, at]).flat()],
    ...g.repeat(0, 3, (at) => ['HPEXPIRE', key, g.pick(3, 1e6) + at, 'FIELDS', 1, at]),
  ],
  hyperloglog: (key, size) => [
    ['PFADD', key, ...range(size >> 1)],
    ...(size > 9 ? [['PFDEBUG', 'TODENSE', key]] : []),
  ],
  geo: (key, size) => [['GEOADD', key, ...range(size, (at) => [at & 3, at >> 2, at]).flat()]],
  list: (key, size) => [['RPUSH', key, ...range(size > 9 ? 520 : size, (at) => at % LARGEST)]],
  set: (key, size) => [['SADD', key, ...range(size)]],
  'sorted-set': (key, size) => [['ZADD', key, ...range(size, (at) => [at >> 1, at]).flat()]],
  stream: (key, size) => [
    ...range(size >> 1, (at) => ['XADD', key, at + 1, 'a', at]),
    ['XGROUP', 'CREATE', key, 'g', 0],
    ['XREADGROUP', 'GROUP', 'g', 'c0', 'COUNT', 6, 'STREAMS', key, '>'],
  ],
}
const KINDS = Object.keys(FILLERS)

/** A small and a large value of each kind, some with deadlines, and a few more in database 1. */
export function startingData(g) {
  const fill = (kinds) =>
    kinds.flatMap((kind) =>
      Object.entries({ small: 6, large: LARGEST }).flatMap(([name, size]) => [
        ...FILLERS[kind](`${kind}:${name}`, size, g),
        ...g.maybe(['PEXPIRE', `${kind}:${name}`, g.pick(3, 1e6, 2e6)]),
      ]),
    )
  return ['FLUSHALL', 'SELECT 1', ...fill([g.pick(...KINDS)]), 'SELECT 0', ...fill(KINDS)]
}

const fieldsOf = (flat) => Object.fromEntries(range(flat.length / 2, (at) => flat.slice(2 * at, 2 * at + 2)))

/** For each write command that a script may call: its name, and a function that makes a call of it. */
export function writeCommands({ engine, client }) {
  const payload = client.call('RPUSH dumped a b', 'DUMP dumped')
  const isWrite = ({ flags, group }) =>
    flags & (Flag.write | Flag.may_replicate) && !(flags & Flag.noscript) && group !== 'pubsub'
  return engine.commands
    .allWithSubcommands()
    .filter(isWrite)
    .map(({ name, group }) => {
      const syntax = fieldsOf(client.call(['COMMAND', 'DOCS', name])[1]).arguments ?? []
      return { name, make: (g) => [...name.split('|'), ...spell(g, syntax, { name, group, payload })] }
    })
}

function spell(g, syntax, { name: command, group, payload }) {
  const repeats = g.pick(1, 1, 2, 3)
  const number = () => g.pick(g.int(0, 3), g.int(0, LARGEST), g.int(-2, LARGEST))

  function value(name) {
    if (/^num(keys|fields)$/.test(name)) return repeats
    if (/^(\w*key\d?|source|destination|src|dst)$/.test(name)) {
      const kind = group === 'generic' || g.chance(0.05) ? g.pick(...KINDS) : group
      return `${kind}:${g.pick('small', 'large', 'large', 'new')}`
    }
    if (/^group/.test(name)) return g.pick('g', 'g', 'g', 'h')
    if (/^consumer/.test(name)) return `c${g.int(0, 1)}`
    if (/^(db|destination-db|index\d)$/.test(name)) return g.int(0, 2)
    if (/^(min|max)$/.test(name) && command.endsWith('lex')) return g.pick('-', '+', `[${number()}`)
    if (/^(offset|start|stop|count)$/.test(name) && g.chance(0.2)) return g.int(0, 600)
    if (name === 'id' && command === 'xreadgroup') return g.pick('>', '>', 0)
    if (name === 'unix-time-milliseconds') return START + g.int(-9, 9999)
    if (name === 'radius') return 1e6
    if (name === 'operation') return g.pick('AND', 'OR', 'XOR')
    if (name === 'subcommand') return 'TODENSE'
    return { encoding: 'u8', 'serialized-value': payload, 'min-idle-time': 0 }[name] ?? number()
  }

  function words(argument) {
    const { name, type, token, flags = [], arguments: parts } = fieldsOf(argument)
    if (flags.includes('optional') && g.chance(0.65)) return []
    return range(flags.includes('multiple') ? repeats : 1, () => {
      if (type === 'oneof') return words(g.pick(...parts))
      return type === 'block' ? parts.flatMap(words) : (token ?? value(name))
    }).flat()
  }

  return syntax.flatMap(words)
}
