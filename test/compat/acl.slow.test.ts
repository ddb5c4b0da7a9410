import { afterEach, expect, test } from 'vitest'
import { Generator } from './rig/generator.js'
import { anyOrder, describeAgainstRedis, normalised, shapeOnly } from './rig/index.js'
import { show } from './rig/wire.js'

const HASH = '2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b'
const words = (text) => text.trim().split(/\s+/)

const SELECTOR_RULES = [
  words(`+@all +@all -@all allcommands NOCOMMANDS +@read +@write -@write +@string -@dangerous +@pubsub +@Fast -@slow
    +@scripting +@transaction +@connection -@keyspace +@sortedset +@list`),
  words(`+get -get +SET -set +del +sort +eval +exec +multi +config -config +config|get -config|get +client|id -client
    +select|0 +select|1 -select +echo|Hi +publish +command -command|count -failover`),
  words('~* allkeys resetkeys resetkeys ~k0 ~k[12] ~k? %R~k* %W~k* %r~* %W~* %RW~k3 %wr~k1 %R~k2 %W~k2'),
  words('&* allchannels resetchannels resetchannels &a &a* &b? &[ab]'),
]
const USER_RULES =
  words(`on on off nopass resetpass >secret >other <other #${HASH} !${HASH} reset clearselectors
  sanitize-payload skip-sanitize-payload`)
const BAD_RULES = [
  ...words(
    'x + - +@ +@x +x -select|0 +get| +config|x +config|get|x % %~a %RR~a %X~a %R #ab !ab (on) ( ) (+get',
  ),
  ...['~a b', '&a b', '', '( )'],
]

const selectorRule = (g) => g.pick(...g.pick(...SELECTOR_RULES))
function rule(g) {
  if (g.chance(0.03)) return g.pick(...BAD_RULES)
  if (g.chance(0.12))
    return g.pick((text) => text, words)(`(${g.repeat(1, 4, () => selectorRule(g)).join(' ')})`)
  return g.chance(0.15) ? g.pick(...USER_RULES) : selectorRule(g)
}

/** Requests that use their keys in every way that there is. */
const RUNNABLE = [
  (g) => [g.pick('GET', 'STRLEN', 'DEL', 'EXISTS', 'INCR', 'TYPE', 'LPOP', 'GETDEL'), g.key()],
  (g) => ['SET', g.key(), 1, g.maybe('GET')],
  (g) => [g.pick('RPUSH', 'APPEND', 'SETNX'), g.key(), 1],
  (g) => ['MSET', g.key(), 1, g.key(), 2],
  (g) => [g.pick('MGET', 'RENAME', 'COPY', 'RPOPLPUSH', 'SUNIONSTORE'), g.key(), g.key()],
  (g) => ['BITFIELD', g.key(), g.pick(['GET', 'u8', 0], ['SET', 'u8', 0, 49])],
  (g) => ['ZUNIONSTORE', g.key(), 2, g.key(), g.key()],
  (g) => ['SORT', g.key(), g.maybe('BY', g.pick('k*', 'k')), g.rarely('GET', '#'), g.maybe('STORE', g.key())],
  (g) => ['XREAD', 'STREAMS', g.key(), g.key(), 0, 0],
  (g) => [g.pick('PUBLISH', 'SPUBLISH'), g.pick('a', 'ab', 'b1', 'c'), 'm'],
  (g) => g.pick(['SELECT', g.int(0, 2)], ['ECHO', g.pick('hi', 'ho')], ['CONFIG', 'GET', 'hz']),
]
const runnable = (g) => g.pick(...RUNNABLE)(g)
const subscription = (g) => [
  g.pick('SUBSCRIBE', 'PSUBSCRIBE', 'SSUBSCRIBE'),
  g.repeat(1, 2, () => g.pick('a', 'a*', 'ab', 'b?', 'c')),
]

/** Changes the value of each field of that name, however deep. */
function changing(command, changes) {
  const visit = (reply, at?, siblings?) => {
    const change =
      at % 2 === 1 && Object.hasOwn(changes, siblings[at - 1].value) && changes[siblings[at - 1].value]
    if (change) return { ...reply, value: change(reply.value) }
    return Array.isArray(reply.value) ? { ...reply, value: reply.value.map(visit) } : reply
  }
  return normalised(command, (reply) => visit(reply))
}
// Which categories fit depends on every command that a server has. DRYRUN compares what the rules allow.
const getUser = (name) => changing(['ACL', 'GETUSER', name], { commands: (rules) => rules.slice(0, 5) })
const aclLog = (...args) =>
  changing(['ACL', 'LOG', args], {
    'age-seconds': () => '',
    'client-info': (info) => info.match(/\b(name|db|cmd|user|resp)=\S*/g).join(),
  })

describeAgainstRedis('ACL users', (rig) => {
  afterEach(() =>
    rig.same('ACL DELUSER u v', 'ACL SETUSER default reset on nopass ~* &* +@all', 'ACL LOG RESET'),
  )

  test('generated rules allow, refuse and read back the same', () =>
    rig.fuzz({
      setup: () => ['ACL DELUSER u'],
      commands: [
        (g) => ({ steps: [['ACL', 'SETUSER', 'u', g.repeat(1, 5, () => rule(g))], getUser('u')] }),
        (g) => ['ACL', 'DRYRUN', 'u', runnable(g)],
        (g) => ['ACL', 'DRYRUN', 'u', runnable(g)],
        (g) => ['ACL', 'DRYRUN', 'u', subscription(g)],
        (g) => [
          'ACL',
          'DRYRUN',
          'u',
          words(g.pick('CLIENT ID', 'COMMAND COUNT', 'COMMAND', 'AUTH x', 'EXEC')),
        ],
      ],
      spoil: 0,
      seeds: 3,
    }))

  test('generated requests, transactions and scripts are refused and logged the same', async () => {
    const g = new Generator(rig.protocol)
    const user = await rig.connect()
    const change = () => [
      'ACL',
      'SETUSER',
      'u',
      g.repeat(1, 3, () => selectorRule(g)),
      g.rarely('(+@all ~k0 &c)'),
    ]
    const script = (name) => [
      'EVAL',
      `return redis.${name}(unpack(ARGV))`,
      g.pick([0], [1, g.key()]),
      runnable(g),
    ]
    await rig.same('ACL SETUSER u on >secret +@all ~k*')
    await user.same('AUTH u secret')
    for (let step = 0; step < 80; step++) {
      if (g.chance(0.3)) await rig.same('ACL SETUSER u reset on +@all %R~k* ~k1 &a*')
      await user.same(runnable(g), script('call'), script('acl_check_cmd'), 'MULTI', runnable(g), runnable(g))
      await rig.same(change())
      await user.same('EXEC', 'DISCARD', g.pick('AUTH u wrong', 'HELLO 3 AUTH nobody x', 'ACL WHOAMI'))
      await rig.same(aclLog(g.maybe(g.int(-1, 20))))
    }
  })

  test('generated subscribers are dropped when they lose a channel', async () => {
    const g = new Generator(rig.protocol)
    let dropped = 0
    for (let round = 0; round < 25; round++) {
      await rig.same('ACL SETUSER u reset on nopass +@all &a* &b? (+@all &c)')
      const subscriber = await rig.connect()
      await subscriber.same('AUTH u x')
      subscriber.send(subscription(g))
      await subscriber.drain()
      await rig.same([
        'ACL',
        'SETUSER',
        'u',
        g.maybe('clearselectors'),
        'resetchannels',
        g.rarely('&a*'),
        g.maybe('&a'),
      ])
      await subscriber.arrived()
      expect(subscriber.engine.closed).toBe(subscriber.redis.closed)
      dropped += subscriber.redis.closed
      subscriber.close()
    }
    expect(dropped).toBeGreaterThan(3)
  })

  test.each([
    '+@all -get',
    '+@string -get',
    '+@read +@write',
    '+@all -@list -@stream +lpop',
    '+select|0 +select|1 +echo|x +echo',
    '+config -config|set',
    '+@all -client +client|id',
    '+@pubsub +@transaction (+@set ~a) (%R~b &c +get)',
  ])('`%s` is described as Redis does', async (rules) => {
    const sorted = (text) => words(text).sort().join(' ')
    await rig.same(`ACL SETUSER u ${rules}`, changing('ACL GETUSER u', { commands: sorted }))
  })

  test('what ACL LIST says makes the same user again', async () => {
    const g = new Generator(rig.protocol)
    const { engine } = rig.client
    const rulesOf = async (name) =>
      words((await engine.call('ACL', 'LIST')).find((line) => line.startsWith(`user ${name} `))).slice(2)
    await rig.same('ACL SETUSER u', 'ACL SETUSER v')
    for (let round = 0; round < 25; round++) {
      await engine.call('ACL', 'SETUSER', 'u', 'clearselectors', ...g.repeat(1, 6, () => rule(g)).flat())
      await engine.call('ACL', 'DELUSER', 'v')
      expect(await engine.call('ACL', 'SETUSER', 'v', ...(await rulesOf('u')))).toBe('OK')
      expect(await rulesOf('v')).toEqual(await rulesOf('u'))
      for (const request of g.repeat(5, 5, () => runnable(g).flat(2)))
        expect(await engine.call('ACL', 'DRYRUN', 'v', ...request)).toBe(
          await engine.call('ACL', 'DRYRUN', 'u', ...request),
        )
    }
  })

  test('lists, categories, passwords and mistakes', async () => {
    await rig.same(
      'ACL SETUSER v on >a >b %R~a ~b &c +get (+set ~c)',
      'ACL SETUSER u',
      'ACL LIST',
      'ACL USERS',
    )
    await rig.same('ACL CAT', anyOrder('ACL CAT Bitmap'), 'ACL CAT all', 'ACL CAT a b', 'ACL GETUSER x')
    await rig.same(...['', ' 1', ' 0', ' 4097', ' x', ' 1 2'].map((bits) => shapeOnly(`ACL GENPASS${bits}`)))
    expect(await rig.client.engine.call('ACL', 'GENPASS')).toMatch(/^[0-9a-f]{64}$/)
    expect(await rig.client.engine.call('ACL', 'GENPASS', 5)).toHaveLength(2)
    await rig.same(
      ['ACL', 'SETUSER', 'a b'],
      'ACL DELUSER u default',
      'ACL DELUSER u u x',
      'ACL LOG x',
      'ACL LOG 1 2',
    )
    await rig.same(
      'ACL DRYRUN x GET k',
      'ACL DRYRUN v X',
      'ACL DRYRUN v GET',
      'ACL DRYRUN v CONFIG x',
      'ACL x',
    )
    await rig.same('ACL SAVE', 'ACL LOAD', 'CONFIG GET aclfile')
  })

  test('`acl-pubsub-default` and `acllog-max-len`', async () => {
    await rig.configure({ 'acl-pubsub-default': 'allchannels', 'acllog-max-len': 2 })
    await rig.same('ACL SETUSER u (+get)', 'ACL SETUSER v resetchannels reset', 'ACL LIST')
    await rig.same('AUTH a x', 'AUTH b x', 'AUTH c x', 'AUTH b y', 'MULTI', 'AUTH b x', 'EXEC', aclLog())
  })

  test('`requirepass` is the password of the default user', async () => {
    const early = await rig.connect()
    await rig.same('ACL SETUSER default >first', 'CONFIG GET requirepass', 'ACL LIST')
    await early.same('PING', 'RESET', 'PING', 'AUTH first', 'PING')
    await rig.same('CONFIG SET requirepass second', 'ACL LIST', 'AUTH first', 'AUTH second')
    await rig.same(['CONFIG', 'SET', 'requirepass', ''], 'ACL SETUSER default >x')
    await rig.same(
      ['CONFIG', 'SET', 'requirepass', ''],
      'ACL LIST',
      'ACL SETUSER u on nopass +@all',
      'ACL SETUSER default nopass off',
    )
    await early.same('RESET', 'PING', 'AUTH x', 'AUTH default x', 'HELLO 2', 'AUTH u x', 'ACL WHOAMI')
  })

  test('the connections of a user are listed, killed, and closed with it', async () => {
    await rig.same('ACL SETUSER u on nopass +@all', 'ACL SETUSER v on nopass +@all')
    const [first, second, third] = [await rig.connect(), await rig.connect(), await rig.connect()]
    await Promise.all([first.same('AUTH u x'), second.same('AUTH v x'), third.same('AUTH v x')])
    const users = normalised('CLIENT LIST', (reply) => ({
      ...reply,
      value: reply.value.match(/user=[uv]/g).join(),
    }))
    await rig.same(users, 'CLIENT KILL USER x', 'CLIENT KILL USER u', 'ACL SETUSER v off')
    await second.same('PING', 'ACL DELUSER v')
    for (const client of [first, second, third]) {
      expect(await client.receive()).toEqual([''])
    }
  })

  test('a user who deletes itself runs no more of its transaction', async () => {
    await rig.same('ACL SETUSER u on nopass +acl +multi +exec +set ~*')
    const { engine } = await rig.connect()
    for (const command of ['AUTH u x', 'MULTI', 'ACL DELUSER u', 'SET k v'])
      await engine.call(...words(command))
    engine.write('EXEC\r\n')
    expect(show(await engine.read())).toMatch(/^\*\[:1, -NOPERM/)
    await rig.client.redis.call('ACL', 'DELUSER', 'u')
  })

  test('a consumer called `streams` does not hide the keys of XREADGROUP', async () => {
    await rig.same('ACL SETUSER u +@all ~s*')
    const request = words('ACL DRYRUN u XREADGROUP COUNT 1 GROUP g streams streams private >')
    expect(await rig.client.engine.call(...request)).toContain("'private' key")
  })
})
