import { keyCommands, KEYS } from './common.js'

const element = (g) => (g.chance(0.2) ? g.string() : `${'\xe9'.repeat(g.int(0, 20))}${g.int(0, 1e6)}`)
const readers = [
  (g) => ['PFCOUNT', g.pick([g.key()], g.repeat(1, 3, g.key))],
  (g) => ['PFMERGE', g.repeat(1, 3, g.key)],
  (g) => ['GET', g.key()],
]

export const hyperLogLogSequences = () => ({
  length: 100,
  inspect: KEYS.map((key) => ['GET', key]),
  commands: [
    keyCommands[1],
    ...readers,
    (g) => ['PFADD', g.key(), g.repeat(0, 2, g.string)],
    (g) => ['PFADD', g.key(), g.repeat(1, 40, () => element(g))],
    (g) => ['PFADD', g.key(), g.repeat(1, 40, () => element(g))],
    (g) => ['PFDEBUG', g.chance(0.1) ? 'TODENSE' : g.pick('ENCODING', 'DECODE'), g.key()],
    (g) => (g.chance(0.2) ? ['ZADD', 'k2', 1, 'a'] : ['PFCOUNT', g.key()]),
  ],
})

/** A sparse value that is crowded enough for runs to be split and joined, and may miss the number of registers. */
function crowded(g) {
  const codes = g.repeat(1, 30, () => g.pick(g.int(0, 3), g.int(0x80, 0x8b), g.int(0x80, 0x83)))
  const lengthOf = (code) => (code & 3) + 1
  const runs = []
  let left = 16384 + (g.chance(0.3) ? g.int(-9000, 9) : 0)
  for (let at = 0; left > 4; left -= lengthOf(runs.at(-1))) runs.push(codes[at++ % codes.length])
  return Buffer.from([...Buffer.from('HYLL\x01'.padEnd(15, '\0')), 0x80, ...runs, left - 1])
}

/** Each PFADD has one element: Redis keeps what it added before it met the damage, and the engine does not. */
export const damagedHyperLogLogSequences = () => ({
  length: 100,
  spoil: 0,
  setup: (g) => KEYS.map((key) => ['SET', key, crowded(g)]),
  inspect: KEYS.map((key) => ['GET', key]),
  commands: [
    // Merging crowded values is slow in both servers.
    (g) => readers[g.chance(0.2) ? 1 : 0](g),
    ...Array(6).fill((g) => ['PFADD', g.key(), element(g)]),
    (g) =>
      g.pick(
        ['SET', g.key(), crowded(g)],
        ['SETRANGE', g.key(), g.pick(g.int(0, 17), g.int(16, 3000)), Buffer.of(g.int(0, 255))],
        ['APPEND', g.key(), g.pick('\0', 'hello')],
      ),
  ],
})
