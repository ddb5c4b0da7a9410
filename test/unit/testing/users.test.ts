import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { connect } from '../../../src/index.js'
import { createTestKit, startCluster, startNodes } from '../../../src/testing/index.js'
import { useEveryPattern } from '../../failover/support.js'

const manual = readFileSync(new URL('../../../docs/production.md', import.meta.url), 'utf8')
const users = { holdfast: `${/```text\nACL SETUSER holdfast ([^`]*)```/.exec(manual)[1]} +client|setinfo` }

test("the manual's user runs every pattern, is refused nothing, and can do no more", async () => {
  await using kit = await createTestKit({ users })
  await useEveryPattern(kit.connect({ username: 'holdfast' }), 'name')
  expect(await kit.client().acl('LOG')).toEqual([])
  await expect(kit.client({ username: 'holdfast' }).get('other')).rejects.toThrow('NOPERM')
})

test("the manual's user is refused nothing on a cluster with replicas", async () => {
  await using cluster = await startCluster({ users, network: 'memory' })
  const redisOptions = { username: 'holdfast', password: 'password' }
  // An app's own client, once connected, has sent CLUSTER INFO and, to replicas, READONLY.
  const redis = cluster.client({ redisOptions, lazyConnect: true })
  await redis.connect()
  await Promise.all(redis.nodes().map((node) => node.ping()))
  const app = connect(redis)
  await useEveryPattern(app, 'name')
  await app.close()
  expect((await Promise.all(cluster.nodes.map((node) => node.client().acl('LOG')))).flat()).toEqual([])
})

test('the kit saves and restarts with the default user off, and keeps its users', async () => {
  await using kit = await createTestKit({ users: { default: 'off', guest: 'on nopass ~* +@all' } })
  const redis = kit.client({ username: 'guest' }).on('error', () => {})
  await redis.set('k', 'v')
  await kit.flushScripts()
  await kit.restart({ keepData: true })
  expect([await redis.get('k'), await redis.acl('WHOAMI')]).toEqual(['v', 'guest'])
})

test('bad users are refused with the cause', async () => {
  await expect(createTestKit({ users: ['app'] })).rejects.toMatchObject({ code: 'BAD_ARGUMENT' })
  await expect(createTestKit({ users: { app: 'on +gett' } })).rejects.toThrow('+gett')
  await expect(startNodes(1, { users: { default: 'off' } })).rejects.toThrow('the nodes talk to each other')
})
