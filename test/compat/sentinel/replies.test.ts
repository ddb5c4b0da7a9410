import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { Redis } from 'ioredis'
import { startServer } from '../../../src/server/embedded.js'
import { sentinel } from '../../../src/server/sentinel/index.js'
import { ask, waitFor, waitForReplicas } from '../../support/ask.js'
import { has } from '../../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../../support/redis-server.js'
import { startSentinel } from '../../support/sentinel-process.js'

const VOTER = 'a'.repeat(40)
/** Fields that say how long ago something was, or how far it has come. */
const MOVING = /^(last-|info-refresh|role-reported-time|link-pending|slave-repl-offset)/

describe.runIf(has('redis-server'))("a sentinel's replies are those of redis-sentinel", () => {
  const cleanups = []
  let primary, replica, clients

  beforeAll(async () => {
    primary = await startRedis(REPLICATION_DIRECTIVES)
    replica = await startRedis({ replicaof: [primary.host, primary.port], 'replica-priority': 0 })
    cleanups.push(primary.stop, replica.stop)
    await waitForReplicas(primary, 1)
    const monitor = ['monitor', 'main', primary.host, primary.port, 2]
    const theirs = await startSentinel([`sentinel ${monitor.join(' ')}`])
    const ours = await startServer({ sentinel: monitor }, [sentinel])
    cleanups.push(theirs.stop, () => ours.kill())
    const [address] = await ours.listen({ hosts: ['127.0.0.1'], port: 0 })
    clients = [address, theirs].map(({ host, port }) => new Redis({ host, port, protocol: 2 }))
    for (const client of clients) {
      cleanups.unshift(() => client.disconnect())
      for (const kind of ['replicas', 'sentinels']) {
        await waitFor(kind, async () =>
          /runid,\w{40},flags,\w+,link/.test(await client.sentinel(kind, 'main')),
        )
      }
    }
  })
  afterAll(() => Promise.all(cleanups.map((cleanup) => cleanup())))

  async function same(lines, normalise = (reply) => reply) {
    for (const line of lines) {
      const replies = clients.map((client) =>
        client.call(...line.split(' ')).then(normalise, ({ message }) => `-${message}`),
      )
      const [ours, theirs] = await Promise.all(replies)
      expect.soft(ours, line).toEqual(theirs)
    }
  }
  const subcommands = (...lines) => lines.map((line) => `SENTINEL ${line}`)
  const without = (pattern) => (fields) =>
    fields.map((each, i) => (i % 2 && pattern.test(fields[i - 1]) ? '…' : each))

  test('about the group', async () => {
    await same(subcommands('MASTER main'), without(MOVING))
    await same(subcommands('MASTERS', 'REPLICAS main', 'SLAVES main'), (list) => list.map(without(MOVING)))
    await same(subcommands('SENTINELS main'), (list) =>
      list.map(without(/^(last-|link-pending|name|port|runid)/)),
    )
    await same(subcommands('INFO-CACHE main'), ([name, infos]) => [
      name,
      infos.map(([, text]) => /role:\w+/.exec(text)[0]),
    ])
    await same(['INFO'], (text) => text.match(/^(#|redis_mode|sentinel_|master\d).*/gm))
    await same([
      'ROLE',
      ...subcommands(
        'GET-MASTER-ADDR-BY-NAME main',
        'GET-MASTER-ADDR-BY-NAME x',
        'CKQUORUM main',
        'FAILOVER main',
      ),
      ...subcommands('PENDING-SCRIPTS', 'INFO-CACHE x', 'FLUSHCONFIG', 'nosuch', 'MASTER', 'MYID x'),
      ...subcommands(
        ...['MASTER', 'REPLICAS', 'SENTINELS', 'CKQUORUM', 'FAILOVER', 'REMOVE'].map((name) => `${name} x`),
      ),
    ])
  })

  test('to what a sentinel does not do', () =>
    same([
      'SENTINEL',
      'GET k',
      'MULTI',
      'SELECT 1',
      'CONFIG GET port',
      'PUBLISH +switch-master x',
      'PUBLISH __sentinel__:hello x',
    ]))

  test('about the command table', async () => {
    const names = (await clients[0].call('COMMAND', 'LIST')).filter((name) =>
      /^(sentinel|role|publish)/.test(name),
    )
    await same(
      names.map((name) => `COMMAND INFO ${name}`),
      ([entry]) => entry.slice(0, 7),
    )
  })

  test('to requests for a vote', () => {
    const question = `IS-MASTER-DOWN-BY-ADDR ${primary.host} ${primary.port}`
    const ballots = ['0 *', `3 ${VOTER}`, '3 other', '2 other', '9 *', '4 other', 'x *']
    return same(
      subcommands(
        ...ballots.map((ballot) => `${question} ${ballot}`),
        `IS-MASTER-DOWN-BY-ADDR ${replica.host} ${replica.port} 5 x`,
      ),
    )
  })

  test('to changes', async () => {
    const place = `${primary.host} ${primary.port}`
    await same(
      subcommands(
        ...[
          'quorum 0',
          'quorum',
          'quorum 2 quorum',
          'nosuch 1',
          'down-after-milliseconds x',
          'failover-timeout 0',
          'parallel-syncs -1',
          'master-reboot-down-after-period -1',
          'notification-script /x',
          'rename-command a',
          'rename-command a b',
          'QUORUM 3 parallel-syncs 4 failover-timeout 9000 down-after-milliseconds 70000',
        ].map((rest) => `SET main ${rest}`),
        ...['SET x quorum 1', 'CKQUORUM main'],
        ...[
          'GET *',
          'SET nosuch 1',
          'SET resolve-hostnames x',
          'SET announce-port -1',
          'SET a',
          'GET a b',
          'SET sentinel-user u',
          'GET SENTINEL-*',
          'x y',
        ].map((rest) => `CONFIG ${rest}`),
        ...['DEBUG nosuch 1', 'DEBUG ping-period 0', 'DEBUG ping-period 900'],
        ...[
          `main ${place} 2`,
          `b ${place} 0`,
          `b ${place} x`,
          `b ${primary.host} x 1`,
          `b localhost ${primary.port} 1`,
          `b ${primary.host} 70000 1`,
          `b ${place} 1`,
        ].map((rest) => `MONITOR ${rest}`),
        ...['RESET nosuch*', 'RESET b', 'REMOVE b', 'REMOVE b'],
      ),
    )
    await same(subcommands('MASTER main'), without(MOVING))
    expect(await ask(replica, 'ROLE')).toContain('slave')
  })
})
