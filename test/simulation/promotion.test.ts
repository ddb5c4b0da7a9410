// A primary and its replica behind one name, as hosted services run them.
import { Redis } from 'ioredis'
import { expect, test } from 'vitest'
import { connect } from '../../src/index.js'
import { routedOptions } from '../../src/testing/connector.js'
import { Network } from '../../src/testing/network.js'
import { imitate, rewritingInfo } from '../support/imitations.js'
import { inStep, simulate, sleep } from './replication-nodes.js'

const NO_WAIT = { refuse: ([name]) => (/^wait$/i.test(name) ? "ERR unknown command 'wait'" : undefined) }

const scenario = (body) => () =>
  simulate(async (site) => {
    const primary = await site.node('primary')
    const network = new Network()
    const apps = []
    let named = primary
    let replica

    async function open(imitation = {}, options = {}) {
      const dial = () => imitate(named.server.openStream(), imitation)
      const app = connect(
        new Redis({ ...routedOptions(dial, network.route('app')), lazyConnect: true }),
        options,
      )
      apps.push(app)
      const ended = []
      app.on('epoch:ended', ({ cause }) => ended.push(cause))
      app.on('outage', () => {})
      await app.ready()
      const write = () => app.cache.update('k', () => 'served').catch(({ code }) => code)
      return { ...app, ended, write }
    }

    async function attach() {
      replica = await site.node('replica', { replicaof: primary.address })
      await inStep(primary, replica)
      return replica
    }

    async function promote() {
      await replica.client().replicaof('NO', 'ONE')
      named = replica
    }

    async function failOver() {
      await promote()
      network.faults.drop()
    }

    try {
      await body({ ...site, primary, network, open, attach, promote, failOver })
    } finally {
      await Promise.all(apps.map((app) => app.close({ timeout: 0 })))
    }
  })

test(
  'a clean failover keeps the epoch and the lock, and writes are served at once',
  scenario(async ({ attach, open, failOver }) => {
    await attach()
    const app = await open()
    const hold = await app.lock.acquire('job', { ttl: '3s' })
    await failOver()
    const before = Date.now()
    expect(await app.write()).toBe('served')
    expect(Date.now() - before).toBeLessThan(100)
    const later = await open()
    await sleep(5000)
    expect([app.ended, later.ended, hold.signal.aborted]).toEqual([[], [], false])
    expect(await later.lock.tryAcquire('job')).toBe(null)
  }),
)

test(
  "a replica that attaches late is waited for, also by Valkey's line",
  scenario(async ({ attach, open, failOver, network }) => {
    const app = await open({ rewrite: rewritingInfo((text) => text.replace(/lag=\d+/g, '$&,type=replica')) })
    await app.write()
    await attach()
    await sleep(1100)
    await app.write()
    expect(network.commands('wait')).not.toEqual([])
    await failOver()
    await app.ready()
    expect(app.ended).toEqual([])
  }),
)

test(
  'with no WAIT all works, and a failover counts as forgetting',
  scenario(async ({ attach, open, failOver }) => {
    await attach()
    const app = await open(NO_WAIT)
    expect(await app.lock.withLock('job', () => app.write())).toBe('served')
    await app.close()
    await failOver()
    expect((await open(NO_WAIT)).ended).toEqual(['failover'])
  }),
)

test(
  'a process whose write the replica never got ends the epoch, for others too',
  scenario(async ({ attach, open, failOver, partitions }) => {
    await attach()
    const [writer, reader] = [await open(), await open()]
    await writer.write()
    partitions.split(['replica'])
    while ((await writer.write()) !== 'served') await sleep(100)
    await failOver()
    await writer.ready()
    await sleep(1100)
    await reader.ready()
    expect([writer.ended, reader.ended]).toEqual([['failover'], ['failover']])
  }),
)

test(
  'a process that wrote before there was a replica, and then idled, does not doubt a clean failover',
  scenario(async ({ attach, open, failOver }) => {
    const app = await open()
    await app.write()
    await sleep(1100)
    await attach()
    await open()
    await failOver()
    await app.ready()
    expect(app.ended).toEqual([])
  }),
)

test(
  'a write whose primary is demoted before its WAIT is tried again on the new one',
  scenario(async ({ attach, open, promote, primary, network }) => {
    const replica = await attach()
    const app = await open()
    const wait = network.faults.holdNext('wait')
    const writing = app.write()
    await wait.reached
    await promote()
    await primary.client().replicaof(replica.server.address.host, replica.server.address.port)
    wait.release()
    expect(await writing).toBe('served')
  }),
)
