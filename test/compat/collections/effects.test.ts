import { readFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { systemClock } from '../../../src/base/clock.js'
import { seededRandom } from '../../../src/base/random.js'
import { Target } from '../../../src/engine/effects.js'
import { createCommandTable } from '../../../src/engine/commands/index.js'
import { Engine } from '../../../src/engine/engine.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'
import { toCommand } from '../rig/commands.js'
import { generate, seedsOf } from '../rig/fuzz.js'
import { Pair } from '../rig/pair.js'
import { encodeCommand, plain, readReply, Wire } from '../rig/wire.js'
import { geoSequences } from './sequences/geo.js'
import { hashSequences } from './sequences/hash.js'
import { hyperLogLogSequences } from './sequences/hyperloglog.js'
import { listSequences } from './sequences/list.js'
import { setSequences } from './sequences/set.js'
import { sortSequences } from './sequences/sort.js'
import { sortedSetSequences } from './sequences/sorted-set.js'
import { streamSequences } from './sequences/stream.js'

const withCommands = (sequences, ...commands) => ({
  ...sequences,
  commands: [...sequences.commands, ...commands],
})

function openWire(engine) {
  const replies = new PassThrough()
  const ignore = () => {}
  const session = engine.connect({
    ...{ address: 'test:0', localAddress: 'test:0', isLocal: true, bufferedBytes: () => 0 },
    ...{ end: ignore, destroy: ignore, pause: ignore, resume: ignore },
    write: (text) => replies.write(Buffer.from(text, 'latin1')),
  })
  return new Wire({ on: replies.on.bind(replies), write: (bytes) => session.receive(bytes) })
}

async function runAll(wire, commands) {
  wire.write(commands.map(encodeCommand).join(''))
  return (await wire.readMany(commands.length)).map(plain)
}

describe.runIf(has('redis-server'))('the effects of commands on collections', () => {
  let redis, engine, both
  let effects = []

  beforeAll(async () => {
    redis = await startRedis({ appendonly: 'yes', appendfsync: 'no', 'auto-aof-rewrite-percentage': 0 })
    engine = new Engine({
      clock: systemClock,
      random: seededRandom('effects'),
      commands: createCommandTable(),
    })
    engine.effects.subscribe(Target.log, (unit) => effects.push(...unit.map(({ argv }) => argv)))
    both = new Pair(openWire(engine), new Wire(connect(redis.port, redis.host)))
  })

  afterAll(async () => {
    engine.close()
    await redis.stop()
  })

  async function* sequencesOf(options) {
    for (const seed of seedsOf({ seeds: 3 })) {
      await both.same('FLUSHALL')
      effects = []
      yield [
        seed,
        generate(seed, options)
          .flat()
          .map(({ args }) => args),
      ]
    }
  }

  async function readLog() {
    return readFile(join(redis.dir, 'appendonlydir', 'appendonly.aof.1.incr.aof'), 'latin1')
  }

  test.for([
    ['hashes', hashSequences()],
    ['lists', listSequences()],
    ['sorted sets', sortedSetSequences()],
    ['SORT', sortSequences()],
    ['HyperLogLogs', hyperLogLogSequences()],
  ])('on %s are the commands that Redis logs', async ([, options]) => {
    // Redis leaves an LTRIM that removes nothing out of its log, though it announces it.
    const comparable = (commands) =>
      commands.map((args) => args.join(' ').toUpperCase()).filter((line) => !/^(LTRIM|SELECT) /.test(line))

    for await (const [seed, commands] of sequencesOf(options)) {
      const start = (await readLog()).length
      await Promise.all([runAll(both.engine, commands), runAll(both.redis, commands)])
      const log = await readLog()
      const logged = []
      for (let next = readReply(log, start); next; next = readReply(log, next[1])) logged.push(plain(next[0]))
      expect(comparable(effects), `FUZZ_SEED=${seed}`).toEqual(comparable(logged))
    }
  })

  test.for([
    ['lists', listSequences()],
    ['positions', geoSequences(2, 48, 1)],
    ['sets', withCommands(setSequences(), (g) => ['SPOP', g.key(), g.maybe(g.int(0, 20))])],
    [
      'streams',
      withCommands(streamSequences(), (g) => ['XADD', 'k1', 'MAXLEN', '~', g.int(0, 5), '*', 'a', 'b']),
    ],
  ])('on %s rebuild the same data in Redis', async ([, options]) => {
    // With other blocks than Redis's, a trim that was passed on with its `~` would keep other entries.
    await both.engine.call('CONFIG', 'SET', 'stream-node-max-entries', 2)
    for await (const [seed, commands] of sequencesOf(options)) {
      await runAll(both.engine, commands)
      const replies = await runAll(both.redis, effects)
      expect(
        replies.flat().filter((reply) => reply instanceof Error),
        `FUZZ_SEED=${seed}`,
      ).toEqual([])
      for (const result of await both.run(options.inspect.map(toCommand))) {
        const withoutLocalDetail = (text) => text.replace(/(radix-tree-keys|seen-time)", :\w+/g, '$1')
        expect(withoutLocalDetail(result.redis), `FUZZ_SEED=${seed}`).toBe(withoutLocalDetail(result.engine))
      }
    }
  })

  test('of blocked clients follow the write that woke them', async () => {
    await both.same('FLUSHALL')
    await both.engine.call('XGROUP', 'CREATE', 'stream', 'g', 0, 'MKSTREAM')
    for (const wait of [
      'BLMOVE a b LEFT RIGHT 0',
      'BRPOP b 0',
      'BZMPOP 0 1 z MAX COUNT 9',
      'XREADGROUP GROUP g c NOACK BLOCK 0 STREAMS stream >',
    ]) {
      openWire(engine).write(encodeCommand(wait.split(' ')))
    }
    effects = []
    await runAll(
      both.engine,
      ['RPUSH a x', 'ZADD z 1 m', 'XADD stream 1 a b'].map((line) => line.split(' ')),
    )
    expect(effects.map((args) => args.join(' '))).toEqual([
      ...['RPUSH a x', 'LMOVE a b LEFT RIGHT', 'RPOP b'],
      ...['ZADD z 1 m', 'ZPOPMAX z 1'],
      ...[
        'XADD stream 1-0 a b',
        'MULTI',
        'XGROUP CREATECONSUMER stream g c',
        'XGROUP SETID stream g 1-0 ENTRIESREAD 1',
        'EXEC',
      ],
    ])
  })
})
