// Real servers, since what a restart or a promotion has lost is told from Redis's own INFO.
import { once } from 'node:events'
import { createConnection, createServer } from 'node:net'
import { pipeline } from 'node:stream'
import { describe, test } from 'vitest'
import { startProxy } from '../../src/testing/index.js'
import { ask, waitFor, waitForReplicas } from '../support/ask.js'
import { has } from '../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../support/redis-server.js'
import { startSentinelGroup } from '../support/sentinel-group.js'
import { openApp, sentinelClient, succeeds, TTL } from './support.js'

const read = (app, value) => app.cacheAside('k', () => value, TTL)
const update = (app) => app.cache.update('k', () => {}, { delay: 0 })

describe.concurrent.runIf(has('redis-server'))('an update is not undone', { timeout: 60_000 }, () => {
  test('by a primary that restarts from a snapshot before its sentinels notice', async ({
    expect,
    onTestFinished,
  }) => {
    const group = await startSentinelGroup({}, { downAfterMs: 30_000 })
    onTestFinished(group.stop)
    const primary = await group.primary()
    const app = await openApp(sentinelClient(group), {}, onTestFinished)
    await read(app, 'old')
    await ask(primary, 'SAVE')
    await update(app)
    await app.close()
    await primary.kill()
    await primary.start()
    expect(await ask(primary, 'GET', 'hf:cache:k')).toContain('old')
    expect(await read(await openApp(sentinelClient(group), {}, onTestFinished), 'new')).toBe('new')
  })

  test('by the promotion of a replica that had been frozen', async ({ expect, onTestFinished }) => {
    const primary = await startRedis(REPLICATION_DIRECTIVES)
    const path = await startProxy(primary)
    const replica = await startRedis({ ...REPLICATION_DIRECTIVES, replicaof: [path.host, path.port] })
    let current = primary
    // One address for whichever server is the primary, as a hosted service gives.
    const address = createServer((socket) => {
      pipeline(socket, createConnection(current.port, current.host), socket, () => {})
    })
    await once(address.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => Promise.all([primary.stop(), replica.stop(), path.close(), address.close()]))
    await waitForReplicas(primary, 1)
    const app = await openApp(`redis://127.0.0.1:${address.address().port}`, {}, onTestFinished)
    await read(app, 'old')
    await waitFor('the copy', () => ask(replica, 'GET', 'hf:cache:k').then((text) => text?.includes('old')))
    path.faults.freeze()
    await waitFor('the primary to serve alone', () => succeeds(update(app)))
    await ask(replica, 'REPLICAOF', 'NO', 'ONE')
    current = replica
    await primary.kill()
    await waitFor('the new primary', () => succeeds(app.ready()))
    expect(await ask(replica, 'GET', 'hf:cache:k')).toContain('old')
    expect(await read(await openApp(replica.url, {}, onTestFinished), 'new')).toBe('new')
  })
})
