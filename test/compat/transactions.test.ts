import { expect, test } from 'vitest'
import { describeAgainstRedis } from './rig/index.js'

describeAgainstRedis('transactions', (rig) => {
  test('queueing, watching and failing', () =>
    rig.fuzz({
      seeds: 20,
      inspect: ['DISCARD', 'MGET k0 k1 k2 k3'],
      spoil: 0.04,
      allow: ([name]) => name !== 'BLPOP',
      commands: [
        (g) => g.pick('MULTI', 'MULTI', 'MULTI', 'DISCARD', 'UNWATCH'),
        () => 'EXEC',
        (g) => ['WATCH', g.repeat(1, 2, g.key)],
        (g) => [g.pick('SET', 'SETNX', 'LPUSH', 'SADD', 'SREM'), g.key(), g.string()],
        (g) => [g.pick('INCR', 'GET', 'DEL', 'LPOP', 'PERSIST'), g.key()],
        (g) =>
          g.pick(
            ['RENAME', g.key(), g.key()],
            ['MOVE', g.key(), g.int(0, 1)],
            ['SELECT', g.int(0, 1)],
            ['SETBIT', g.key(), 1, 1],
            { steps: [['EXPIRE', g.key(), g.pick(0, 1000)]] },
            g.pick('SWAPDB 0 1', 'FLUSHDB', 'FLUSHALL', 'NOSUCHCOMMAND a', 'CONFIG NOSUCH'),
          ),
      ],
    }))

  test('a write by another client fails the transaction', async () => {
    const other = await rig.connect()
    await rig.same('WATCH k', 'MULTI', 'SET k mine')
    await other.same('SET k theirs')
    expect(await rig.same('EXEC')).toBeNull()
  })

  test('what cannot block or be queued', () =>
    rig.same(
      'MULTI',
      'BLPOP none 0',
      'MONITOR',
      'SSUBSCRIBE c',
      'EXEC',
      'MULTI',
      'SHUTDOWN',
      'EXEC',
      'MULTI',
      'RESET',
      'EXEC',
    ))

  test('a full server refuses to queue, and to run a queued write', async () => {
    await rig.same('MULTI', 'SET k v')
    await rig.configure({ maxmemory: 1 })
    await rig.same('EXEC', 'MULTI', 'GET k', 'EXEC', 'SET k v', 'DEL k', 'GET k')
  })
})
