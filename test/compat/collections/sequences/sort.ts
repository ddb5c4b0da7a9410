import { KEYS } from './common.js'

const ITEMS = [...'123456789', '10', '-1']

// After a number out of range, Redis's SORT fails on good ones too: it reads an errno that it never cleared.
const number = (g) => String(g.float()).replace(/e-?(309|320|400)/, 'e-30')

// Redis's sort is not stable, so items may tie on their text only if they are the same.
const weights = (g) =>
  g
    .shuffle(...ITEMS)
    .flatMap((item, i) => [
      ['SET', `name:${item}:x`, `n${i}`],
      ...g.maybe(['SET', `weight:${item}`, g.chance(0.05) ? number(g) : g.int(0, 4)]),
      ...g.maybe(['HSET', `row:${item}`, 'f', g.int(0, 4), 'f->', 'arrow']),
    ])

const get = (g) => [
  'GET',
  g.pick('#', 'weight:*', 'name:*:x', 'row:*->f', 'row:*->', 'row:*->f->', 'row:*', 'weight:*->f', 'k0'),
]

const order = (g) =>
  g.pick(
    [],
    ['ALPHA'],
    ['BY', 'nosort'],
    ['BY', 'weight:*'],
    ['BY', 'row:*->f'],
    ['BY', 'name:*:x', 'ALPHA'],
    ['BY', 'name:*:x'],
  )

const items = (g) => g.repeat(1, 6, () => g.pick(...ITEMS))

export const sortSequences = () => ({
  setup: weights,
  inspect: [...KEYS, 'sorted'].map((key) => ['LRANGE', key, 0, -1]),
  allow: ([name, ...rest]) =>
    /^sort/i.test(name) &&
    !(rest.some((arg) => /^alpha$/i.test(arg)) && rest.some((arg) => /^by$/i.test(arg))),
  commands: [
    (g) =>
      g.pick(
        ['RPUSH', 'k0', items(g)],
        ['SADD', 'k1', items(g)],
        ['ZADD', 'k2', items(g).map((item) => [g.int(0, 3), item])],
        ['DEL', g.key()],
      ),
    (g) => ({
      steps: [
        ['RPUSH', 'odd', g.repeat(1, 3, () => number(g))],
        ['SORT', 'odd', g.maybe('ALPHA')],
        'DEL odd',
      ],
    }),
    (g) => [
      g.pick('SORT', 'SORT', 'SORT_RO'),
      g.chance(0.95) ? g.key() : 'name:1:x',
      g.shuffle(
        order(g),
        g.maybe(g.pick('ASC', 'DESC', 'DESC')),
        g.maybe('LIMIT', g.integer(-1, 5), g.integer(-1, 5)),
        g.repeat(0, 2, () => get(g)),
        g.rarely('STORE', 'sorted'),
      ),
    ],
  ],
})
