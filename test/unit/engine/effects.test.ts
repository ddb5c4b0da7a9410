import { describe, expect, test, vi } from 'vitest'
import { Target } from '../../../src/engine/effects.js'
import { textOf } from '../../../src/engine/structures/mutable-string.js'
import { Generator } from '../../compat/rig/generator.js'
import { range, recordEffects, START, startEngine, useFakeTime } from './harness.js'

useFakeTime()

describe('the stream of effects', () => {
  test.each([
    [['GET k', 'SET k v NX', 'DEL none', 'INCR k x', 'LPUSH k x', 'SETBIT k 2 1'], []],
    [['SET k v EX 1'], [`SET k v PXAT ${START + 1000}`]],
    [['PSETEX k 5 v'], [`SET k v PXAT ${START + 5}`]],
    [
      ['SET k v GET XX', 'GETSET k w'],
      ['SET k v XX', 'SET k w'],
    ],
    [
      ['EXPIRE k 2 NX', 'GETEX k PERSIST', 'EXPIRE k -1'],
      [`PEXPIREAT k ${START + 2000} NX`, 'PERSIST k', 'DEL k'],
    ],
    [
      ['INCRBYFLOAT k 0.5', 'GETDEL k'],
      ['SET k 1.5 KEEPTTL', 'DEL k'],
    ],
    [['MULTI', 'INCR k', 'GET k', 'EXEC'], ['INCR k']],
    [['MULTI', 'INCR k', 'LPUSH k x', 'DEL k', 'EXEC'], ['MULTI; INCR k; DEL k; EXEC']],
    [
      [['EVAL', "redis.call('incr', 'k'); redis.call('del', 'k'); error('x')", 0]],
      ['MULTI; incr k; del k; EXEC'],
    ],
  ])('%j comes out as %j', (commands, expected) => {
    const { client, engine } = startEngine()
    client.call('SET k 1')
    const effects = recordEffects(engine)
    client.call(...commands)
    expect(effects).toEqual(expected)
  })

  test('an expiry comes before the write that met it, and a woken pop after the push', () => {
    const { client, connect, engine } = startEngine()
    client.call('SET k 1 PX 1')
    connect().send('BLPOP l 0')
    const effects = recordEffects(engine)
    vi.setSystemTime(START + 2)
    client.call('INCR k', 'RPUSH l a')
    expect(effects).toEqual(['MULTI; DEL k; INCR k; EXEC', 'RPUSH l a', 'LPOP l'])
  })

  test('messages go to replicas, not to the log', () => {
    const { client, engine } = startEngine()
    const [log, replicas] = [recordEffects(engine, Target.log), recordEffects(engine, Target.replicas)]
    client.call('MULTI', 'PUBLISH c m', 'SET k v', 'EXEC')
    expect([log, replicas]).toEqual([['SET k v'], ['MULTI; PUBLISH c m; SET k v; EXEC']])
  })
})

describe('snapshots', () => {
  const line = (db, key, value, expiresAt) => `${db} ${key} ${textOf(value)} ${expiresAt}`
  const contentOf = ({ keyspace }) =>
    keyspace.databases.flatMap(({ index, table }) =>
      range(table.size, (row) => line(index, table.keyAt(row), table.valueAt(row), table.deadlineAt(row))),
    )

  test.each(range(10))('overlapping ones each show their own moment while writes go on (seed %i)', (seed) => {
    const g = new Generator(seed)
    const { client, engine } = startEngine({ databases: 2 })
    const key = () => `k${g.int(0, 80)}`
    const write = () =>
      client.call(
        g.chance(0.004)
          ? g.pick('FLUSHDB', 'SWAPDB 0 1')
          : g.pick(
              ...[`SET ${key()} ${g.int(0, 99)}`, `APPEND ${key()} x`, `APPEND ${key()} y`, `DEL ${key()}`],
              ...[
                `PEXPIRE ${key()} 300`,
                `RENAME ${key()} ${key()}`,
                `MOVE ${key()} 1`,
                `SELECT ${g.int(0, 1)}`,
              ],
            ),
      )
    range(300, write)
    let open = []
    let finished = 0
    while (finished < 8) {
      if (g.chance(0.03)) {
        const seen = []
        open.push({
          seen,
          expected: contentOf(engine),
          snapshot: engine.keyspace.snapshot((...entry) => seen.push(line(...entry))),
        })
      }
      write()
      vi.advanceTimersByTime(5)
      const done = open.filter(({ snapshot }) => snapshot.step(g.int(0, 2)))
      for (const { seen, expected } of done) expect(seen.sort()).toEqual(expected.sort())
      open = open.filter((each) => !done.includes(each))
      finished += done.length
    }
  })

  test('staged data is unseen until it is committed, and then fails watchers and expires', () => {
    const { client, engine } = startEngine()
    const staged = engine.keyspace.stage()
    expect([staged.add(0, 'k', 'new', START + 10), staged.add(0, 'k', 'again')]).toEqual([true, false])
    expect(client.call('SET old v', 'WATCH k', 'GET k')).toBeNull()
    staged.commit()
    expect([client.call('MULTI', 'EXEC'), client.call('MGET old k')]).toEqual([null, [null, 'new']])
    vi.advanceTimersByTime(100)
    expect(client.call('DBSIZE')).toBe(0)
  })
})
