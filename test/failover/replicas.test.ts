// Real servers, since the epoch rests on what Redis's INFO says after restarts and promotions.
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, test } from 'vitest'
import { startProxy } from '../../src/testing/index.js'
import { ask, save, waitForReplicas } from '../support/ask.js'
import { has } from '../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../support/redis-server.js'
import { codeOf, openApp } from './support.js'

describe.concurrent.runIf(has('redis-server'))('a primary with a replica', () => {
  async function start({ onTestFinished }) {
    const primary = await startRedis(REPLICATION_DIRECTIVES)
    const path = await startProxy(primary)
    const replica = await startRedis({ ...REPLICATION_DIRECTIVES, replicaof: [path.host, path.port] })
    onTestFinished(() => Promise.all([primary.stop(), replica.stop(), path.close()]))
    await waitForReplicas(primary, 1)
    const open = (server) => openApp(server.url, {}, onTestFinished)
    const epochOn = async (server) => JSON.parse(await ask(server, 'GET', 'hf:epoch:'))
    const app = await open(primary)
    await app.cache.invalidate('k')
    return { primary, replica, path, open, epochOn, app, before: await epochOn(primary) }
  }

  test('keeps its epoch through a promotion', async (context) => {
    const { replica, open, epochOn, before } = await start(context)
    await ask(replica, 'REPLICAOF', 'NO', 'ONE')
    await open(replica)
    context.expect(await epochOn(replica)).toMatchObject({ id: before.id })
  })

  test('loses it in a restart, although its replication id carries over', async (context) => {
    const { primary, app, open, epochOn, before } = await start(context)
    await app.close()
    await save(primary)
    await primary.kill()
    await primary.start()
    context
      .expect(await ask(primary, 'INFO', 'replication'))
      .toContain(`master_replid2:${before.replicationId}`)
    await open(primary)
    context.expect(await epochOn(primary)).toMatchObject({ cause: 'restart' })
  })

  test('loses it when a replica that copied a restarted primary is promoted', async (context) => {
    const { primary, replica, app, open, epochOn } = await start(context)
    await app.close()
    await save(primary)
    await primary.kill()
    await primary.start()
    await waitForReplicas(primary, 1)
    await ask(replica, 'REPLICAOF', 'NO', 'ONE')
    await open(replica)
    context.expect(await epochOn(replica)).toMatchObject({ cause: 'failover' })
  })

  test('refuses no write while the replica is live but 600 ms away', async (context) => {
    const { path, app } = await start(context)
    path.faults.delay(600, 'both')
    const writes = []
    for (let count = 0; count < 30; count++, await sleep(100))
      writes.push(codeOf(app.cache.invalidate(`k${count}`)))
    context.expect([...new Set(await Promise.all(writes)), ...app.events]).toEqual(['resolved'])
  })
})
