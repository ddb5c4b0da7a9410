import { expect, test } from 'vitest'
import { configure } from '../../src/server/config/apply.js'
import { dataServices } from '../../src/server/services.js'
import { toCommand } from './rig/commands.js'
import { Generator } from './rig/generator.js'
import { anyOrder, describeAgainstRedis } from './rig/index.js'

const ALL = configure([], dataServices).settings.all()
const namesOf = ({ name, aliases = [] }) => [name, ...aliases]

// prettier-ignore
const VALUES = [
  '0', '1', '-1', '-3', '7', '100', '101', '600', '65536', '2147483647', '2147483648', '-2147483649', '4294967296',
  '9223372036854775807', '10000000000000000000', '01', '+1', '1.5', ' 1', '1 ', 'x', 'a b', '2mb', '3M', '1.5gb', '1kib',
  'yes', 'NO', 'on', '10%', '101%', 'KEA', 'AnKm', 'ALLKEYS-lru', 'always', 'local', 'optional', 'hostname', 'swapdb',
  'nosave now', 'now nosave', 'force force', 'default now', 'save nosave', '1 2 3', '-5 0 2001', '50 99.99',
  'pubsub 1mb 2 3', 'replica 0 0 0 normal 0 0 0', 'master 0 0 0', 'normal 0 0', 'normal x 0 0',
]

/** Each would act on the test's own connections, or on the oracle's process or machine. */
const UNSAFE =
  /^(requirepass|maxclients|timeout|maxmemory|maxmemory-clients|port|tls-port|bind|oom-score-adj|activedefrag|watchdog-period|jemalloc-bg-thread|appendonly|save|tls-replication|tls-cluster)$/
/** These differ on purpose, as compatibility.md says. */
const DIFFERENT = /^(cluster-announce-ip|loglevel)$/
const OTHER_DEFAULTS = /^(dir|port|appendfsync|cluster-link-sendbuf-limit)$/

const ROUNDS = 40 * Number(process.env.FUZZ_SEEDS ?? 10)

const pairsOf = (flat) => flat.flatMap((name, at) => (at % 2 ? [] : [[name, flat[at + 1]]]))

describeAgainstRedis('CONFIG', (rig) => {
  /** The settings that both have and that are safe to change. They are set back after the test. */
  async function borrowSettings() {
    const known = new Map(
      pairsOf(await rig.client.redis.call('CONFIG', 'GET', ...ALL.map(({ name }) => name))),
    )
    const shared = ALL.filter(({ name }) => known.has(name) && !UNSAFE.test(name) && !DIFFERENT.test(name))
    const mutable = shared.filter(({ immutable }) => !immutable)
    await rig.configure(Object.fromEntries(mutable.map(({ name }) => [name, known.get(name)])))
    return shared.filter(({ name }) => name !== 'dir')
  }

  async function expectNoDifference(commands) {
    const results = await rig.client.run(commands.map(toCommand))
    const different = results.filter(({ engine, redis }) => engine !== redis)
    expect(
      different.map(({ command, engine, redis }) => `${command.args.join(' ')}: ${engine} ≠ ${redis}`),
    ).toEqual([])
  }

  test('a pattern gives the names and defaults of Redis, and no hidden one', async () => {
    const [ours, theirs] = await Promise.all(
      [rig.client.engine, rig.client.redis].map(async (wire) => {
        const pairs = pairsOf(await wire.call('CONFIG', 'GET', '*'))
        return Object.fromEntries(pairs.map(([name, value]) => [name, OTHER_DEFAULTS.test(name) || value]))
      }),
    )
    expect(ours).toEqual(theirs)
    await rig.same(anyOrder('CONFIG GET *key-*-delay KEY-load-delay *SLAVE* [h]z h? Hz \\hz nosuch', 2))
  })

  test('each setting takes and refuses what Redis does', async () => {
    const names = (await borrowSettings()).flatMap(namesOf)
    const values = VALUES.filter((_, at) => rig.protocol === 2 || at % 8 === 0)
    for (const name of names) {
      await expectNoDifference(
        values.flatMap((value) => [['CONFIG', 'SET', name, value], `CONFIG GET ${name}`]),
      )
    }
  })

  test('generated changes of several settings end alike', async () => {
    const settings = await borrowSettings()
    const g = new Generator(rig.protocol)
    const commands = g.repeat(ROUNDS, ROUNDS, () => {
      const few = g.repeat(1, 3, () => g.pick(...settings))
      const pairs = g.repeat(1, 4, () => {
        const setting = g.pick(...few)
        const name = g.chance(0.03) ? 'nosuch' : g.pick(...namesOf(setting))
        const value = g.chance(0.7) ? setting.format(setting.initial) : g.pick(...VALUES)
        return [g.chance(0.2) ? name.toUpperCase() : name, value]
      })
      return [['CONFIG', 'SET', pairs, g.rarely('odd')], anyOrder(['CONFIG', 'GET', few.map(namesOf)], 2)]
    })
    await expectNoDifference(commands.flat())
  })

  test('what CONFIG GET gives can be set again, unless Redis refuses that too', async () => {
    const outcomes = async (wire) => {
      const all = new Map(pairsOf(await wire.call('CONFIG', 'GET', '*')))
      const replies = {}
      for (const [name, value] of all) replies[name] = String(await wire.call('CONFIG', 'SET', name, value))
      const taken = [...all].filter(([name]) => replies[name] === 'OK')
      expect(await wire.call('CONFIG', 'SET', ...taken.flat())).toBe('OK')
      expect(new Map(pairsOf(await wire.call('CONFIG', 'GET', ...all.keys())))).toEqual(all)
      return replies
    }
    expect(await outcomes(rig.client.engine)).toEqual(await outcomes(rig.client.redis))
  })

  test('a value that cannot be applied leaves the others, and what follows them, alone', async () => {
    await rig.configure({ 'slowlog-log-slower-than': 0 })
    await rig.same('SLOWLOG RESET', 'PING')
    for (const wire of [rig.client.engine, rig.client.redis]) {
      const reply = await wire.call('CONFIG', 'SET', 'slowlog-max-len', 0, 'hz', 30, 'tls-replication', 'yes')
      expect(reply.message).toMatch(/'tls-replication'\) - Unable to update TLS configuration/)
    }
    await rig.same('SLOWLOG LEN', anyOrder('CONFIG GET slowlog-max-len hz tls-replication', 2))
  })
})
