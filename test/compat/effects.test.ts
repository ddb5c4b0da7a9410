import { connect } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Target } from '../../src/engine/effects.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'
import { recordEffects, startEngine } from '../unit/engine/harness.js'
import { Generator } from './rig/generator.js'
import { plain, readReply, Wire } from './rig/wire.js'

const LAST = 'SET last write'

const COMMANDS = [
  (g) => [
    'SET',
    g.key(),
    g.int(0, 9),
    g.maybe(g.pick('NX', 'XX')),
    g.maybe('GET'),
    g.pick([], 'KEEPTTL', ['EX', 1000]),
  ],
  (g) => [g.pick('APPEND', 'INCRBY', 'INCRBYFLOAT', 'GETSET', 'SETNX', 'MSETNX', 'PUBLISH'), g.key(), 1],
  (g) => [g.pick('GET', 'DEL', 'UNLINK', 'GETDEL', 'PERSIST', 'DECR'), g.key()],
  (g) => ['SETBIT', g.key(), g.int(6, 7), g.int(0, 1)],
  (g) => ['SETEX', g.key(), 1000, 1],
  (g) => ['EXPIRE', g.key(), g.pick(0, 1000), g.maybe(g.pick('NX', 'XX'))],
  (g) => ['GETEX', g.key(), g.pick([], 'PERSIST', ['EX', 1000], ['EXAT', 1])],
  (g) => [g.pick('RENAME', 'RENAMENX', 'COPY'), g.key(), g.key()],
  (g) => g.pick(['MULTI'], ['EXEC'], ['EXEC'], ['FLUSHDB'], ['SWAPDB', 0, 1], ['MOVE', g.key(), 1]),
]

const withoutTimes = (line) => line.replace(/\b\d{13}\b/g, 'TIME')

/** What Redis has sent to a replica so far, after its snapshot and without its housekeeping. */
function commandsIn(stream) {
  const lines = []
  for (
    let next = readReply(stream, stream.indexOf('*2\r\n$6\r\nSELECT'));
    next;
    next = readReply(stream, next[1])
  ) {
    lines.push(plain(next[0]).join(' '))
  }
  return lines.filter((line) => !/^(SELECT|PING)/i.test(line))
}

test.runIf(has('redis-server'))('the effects of commands are what Redis sends to its replicas', async () => {
  const redis = await startRedis({ 'repl-diskless-sync': 'no' })
  onTestFinished(() => redis.stop())
  const [replica, socket] = [connect(redis.port, redis.host), connect(redis.port, redis.host)]
  onTestFinished(() => [replica, socket].forEach((each) => each.destroy()))
  let stream = ''
  replica.on('data', (chunk) => (stream += chunk.toString('latin1'))).write('SYNC\r\n')
  await vi.waitFor(() => expect(stream).toContain('REDIS'), { timeout: 15_000 })

  const { client, engine } = startEngine()
  const effects = recordEffects(engine, Target.replicas)
  const g = new Generator(1)
  const lines = [
    ...g.repeat(1500, 1500, () =>
      g
        .pick(...COMMANDS)(g)
        .flat(Infinity)
        .join(' '),
    ),
    'EXEC',
    LAST,
  ]
  client.call(...lines)
  new Wire(socket).write(`${lines.join('\r\n')}\r\n`)
  await vi.waitFor(() => expect(stream).toMatch(/last\r\n\$5\r\nwrite\r\n/), { timeout: 15_000 })
  expect(effects.flatMap((unit) => unit.split('; ')).map(withoutTimes)).toEqual(
    commandsIn(stream).map(withoutTimes),
  )
})
