import { once } from 'node:events'
import { expect } from 'vitest'
import { RENEWAL, SCRIPT, TIMED, failureOf, gate, lockContract } from './subjects.js'

const untilAborted = (signal) => once(signal, 'abort')

/** An app whose outages are expected. */
async function connectQuietly(subject, options) {
  const app = await subject.connect(options)
  app.on('outage', () => {})
  return app
}

lockContract('a lease is renewed for as long as the work runs', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  await a.withLock('job', async ({ signal }) => {
    await world.sleep('5m')
    expect(signal.aborted).toBe(false)
    expect(await b.tryAcquire('job')).toBeNull()
  })
})

lockContract('a dead server is UNAVAILABLE, not a busy lock', TIMED, async (_, subject) => {
  const app = await connectQuietly(subject)
  app.faults.cut()
  expect(await failureOf(app.withLock('job', () => {}, { wait: '3s' }))).toMatchObject({
    code: 'UNAVAILABLE',
  })
  expect(await failureOf(app.tryAcquire('job'))).toMatchObject({ code: 'UNAVAILABLE' })
})

lockContract('a forbidden command is MISCONFIGURED at once', TIMED, async (world, subject) => {
  const app = await subject.connect()
  app.on('warning', () => {})
  app.faults.failAll(SCRIPT, "NOPERM this user has no permissions to run the 'evalsha' command")
  const startedAt = world.now()
  expect(await failureOf(app.acquire('job'))).toMatchObject({ code: 'MISCONFIGURED' })
  expect(world.now()).toBe(startedAt)
})

lockContract(
  'validity is counted from the grant, not from the start of the wait',
  TIMED,
  async (world, subject) => {
    const [a, b] = [await subject.connect(), await connectQuietly(subject)]
    const first = a.withLock('job', () => world.sleep('1.5s'))
    await world.sleep(1)
    const hold = await b.acquire('job', { ttl: '1s' })
    const grantedAt = world.now()
    b.faults.freeze()
    await Promise.all([first, untilAborted(hold.signal)])
    expect(world.now() - grantedAt).toBeGreaterThan(950)
    expect(world.now() - grantedAt).toBeLessThan(1000)
    await hold.release()
  },
)

lockContract('work does not start on a grant that expired on its way', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  for (const line of a.lines) void line.delayNextReply(SCRIPT, 600)
  const steps = []
  const slow = a.withLock('job', () => steps.push('a'), { ttl: '300ms' })
  await world.sleep(400)
  await b.withLock('job', async () => {
    await world.sleep(500)
    steps.push('b')
  })
  await slow
  expect(steps).toEqual(['b', 'a'])
})

lockContract('replies that always take longer than the ttl are UNAVAILABLE', TIMED, async (_, subject) => {
  const app = await subject.connect()
  app.faults.delay(600)
  const error = await failureOf(app.withLock('job', () => expect.unreachable(), { ttl: '300ms', wait: '3s' }))
  expect(error).toMatchObject({ code: 'UNAVAILABLE' })
})

lockContract("the work's error comes out though the release fails too", TIMED, async (_, subject) => {
  const app = await connectQuietly(subject)
  const error = new Error('declined')
  const work = () => {
    app.faults.cut()
    throw error
  }
  expect(await failureOf(app.withLock('job', work))).toBe(error)
})

lockContract('a holder whose traffic is dropped is told before the lease ends', TIMED, async (_, subject) => {
  const app = await connectQuietly(subject)
  const lost = []
  app.on('lock:lost', ({ name }) => lost.push(name))
  const work = async ({ signal }) => {
    app.faults.freeze()
    await untilAborted(signal)
    expect(await subject.isTaken('job')).toBe(true)
    return 'half done'
  }
  const error = await failureOf(app.withLock('job', work))
  expect([error.code, error.result, lost]).toEqual(['LOCK_LOST', 'half done', ['job']])
})

lockContract("the work's own error comes before a loss", TIMED, async (_, subject) => {
  const app = await subject.connect()
  const error = new Error('declined')
  const work = async ({ signal }) => {
    await subject.erase('job')
    await untilAborted(signal)
    throw error
  }
  expect(await failureOf(app.withLock('job', work))).toBe(error)
})

lockContract('a lock that vanished during short work is reported lost', async (_, subject) => {
  const app = await subject.connect()
  const error = await failureOf(app.withLock('job', () => subject.erase('job').then(() => 'done')))
  expect([error.code, error.result]).toEqual(['LOCK_LOST', 'done'])
})

for (const [check, isAborted] of [
  ['aborted', (signal) => signal.aborted],
  ['reason', (signal) => signal.reason?.code === 'LOCK_LOST'],
  ['throwIfAborted', (signal) => failureOf((async () => signal.throwIfAborted())()).then(Boolean)],
]) {
  lockContract(
    `${check} tells of the loss straight after a pause, before any timer`,
    TIMED,
    async (world, subject) => {
      const app = await subject.connect()
      const hold = await app.acquire('job', { ttl: '1s' })
      app.pause()
      await world.sleep('1s')
      expect(await isAborted(hold.signal)).toBe(true)
      app.resume()
      expect(await hold.release()).toBe(false)
    },
  )
}

lockContract('a holder that stalled does not revive its lock', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  const work = async () => {
    a.pause()
    await b.withLock('job', () => {})
    a.resume()
    await world.sleep(10)
    expect(await subject.isTaken('job')).toBe(false)
    expect(await failureOf(a.withLock('job', () => expect.unreachable()))).toMatchObject({
      code: 'LOCK_LOST',
    })
  }
  expect(await failureOf(a.withLock('job', work, { ttl: '1s' }))).toMatchObject({ code: 'LOCK_LOST' })
})

lockContract(
  "a late renewal and a late release leave the next holder's lock alone",
  TIMED,
  async (world, subject) => {
    const [a, b] = [await connectQuietly(subject, { timeout: '1m' }), await subject.connect()]
    const stale = await a.acquire('job', { ttl: '1s' })
    a.faults.freeze()
    const hold = await b.acquire('job')
    await stale.release()
    a.faults.heal()
    await world.sleep(10)
    expect(await subject.pttl('job')).toBeGreaterThan(29_000)
    expect(await hold.release()).toBe(true)
  },
)

/** Otherwise the client has a timer of its own for a second after a write that no replica confirmed. */
const NO_CLIENT_TIMER = { durable: true }

lockContract(
  'a release while a renewal is out is no loss, and leaves no key or timer',
  TIMED,
  async (world, subject) => {
    const app = await subject.connect(NO_CLIENT_TIMER)
    const hold = await app.acquire('job', { ttl: '3s' })
    const renewals = app.lines.map((line) => line.holdNext(RENEWAL))
    await Promise.all(renewals.map((renewal) => renewal.reached))
    const releasing = hold.release()
    for (const renewal of renewals) renewal.release()
    expect(await releasing).toBe(true)
    await world.sleep(200)
    expect([hold.signal.aborted, app.clock.pendingTimers, await subject.leftovers()]).toEqual([false, 0, []])
  },
)

lockContract('an abort while the grant is out leaves no key or timer', TIMED, async (world, subject) => {
  const app = await subject.connect(NO_CLIENT_TIMER)
  const controller = new AbortController()
  const grants = app.lines.map((line) => line.holdNextReply(SCRIPT))
  const failure = failureOf(app.withLock('job', () => expect.unreachable(), { signal: controller.signal }))
  await Promise.all(grants.map((grant) => grant.reached))
  controller.abort('stop')
  expect(await failure).toBe('stop')
  for (const grant of grants) grant.release()
  await world.sleep(200)
  expect([app.clock.pendingTimers, await subject.leftovers()]).toEqual([0, []])
})

lockContract('a lock that is taken again after a loss is renewed', TIMED, async (world, subject) => {
  const app = await connectQuietly(subject)
  const first = await app.acquire('job', { ttl: '1s' })
  app.faults.cut()
  await untilAborted(first.signal)
  app.faults.heal()
  const second = await app.acquire('job', { ttl: '1s' })
  await first.release()
  await world.sleep('3s')
  expect(await second.release()).toBe(true)
})

for (const options of [{}, { owner: 'saga' }]) {
  lockContract(
    `a grant whose reply is lost is found again${options.owner ? ', with an owner' : ''}`,
    async (world, subject) => {
      const app = await connectQuietly(subject)
      const lost = Promise.all(app.lines.map((line) => line.loseNextReply(SCRIPT)))
      expect(await app.withLock('job', () => 'ran', { ...options, wait: '5s' })).toBe('ran')
      await lost
      await world.until(async () => (await subject.leftovers()).length === 0, { within: '3s' })
    },
  )
}

lockContract('a two-second outage costs a holder nothing', TIMED, async (world, subject) => {
  const app = await connectQuietly(subject)
  await app.withLock('job', async () => {
    await world.sleep('9.5s')
    app.faults.cut()
    await world.sleep('2s')
    app.faults.heal()
    await world.sleep('1m')
  })
})

lockContract(
  'a release during an outage lands after it, and close waits for that',
  TIMED,
  async (world, subject) => {
    const app = await connectQuietly(subject)
    expect(await app.withLock('job', () => app.faults.cut())).toBeUndefined()
    const closing = app.close()
    await world.sleep('2s')
    app.faults.heal()
    await closing
    expect(await subject.isTaken('job')).toBe(false)
  },
)

lockContract('maxHold ends the renewal of work that hangs', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  const hang = gate()
  const hung = failureOf(a.withLock('job', () => hang.opened, { ttl: '1s', maxHold: '5s' }))
  const startedAt = world.now()
  await world.sleep(1)
  await b.withLock('job', () => {})
  expect(world.now() - startedAt).toBeGreaterThanOrEqual(5000)
  expect(world.now() - startedAt).toBeLessThan(6100)
  hang.open()
  expect(await hung).toMatchObject({ code: 'LOCK_LOST', message: expect.stringContaining('maxHold') })
})

lockContract(
  "tokens rise when the servers' clocks step back, and across a restart",
  TIMED,
  async (world, subject) => {
    const app = await connectQuietly(subject)
    const next = () => app.withLock('job', ({ token }) => token)
    const tokens = [await next()]
    for (const server of subject.servers) (server.clock ?? world.serverClock).step(-50_000)
    tokens.push(await next(), await next())
    await world.sleep('3m')
    expect(await Promise.all(subject.servers.map((server) => server.keys()))).toEqual(
      subject.servers.map(() => []),
    )
    tokens.push(await next())
    await world.sleep(1)
    await Promise.all(subject.servers.map((server) => server.restart()))
    tokens.push(await next())
    expect(tokens).toEqual([...new Set(tokens)].sort((one, other) => one - other))
  },
)

lockContract(
  'an abort between two names gives its reason, and leaves nothing for close',
  TIMED,
  async (world, subject) => {
    const app = await subject.connect()
    const controller = new AbortController()
    app.on('lock:acquired', () => controller.abort('stop'))
    expect(await failureOf(app.acquire(['a', 'b'], { signal: controller.signal }))).toBe('stop')
    const startedAt = world.now()
    await app.close()
    expect([world.now() - startedAt, await subject.leftovers()]).toEqual([0, []])
  },
)

for (const options of [{}, { owner: 'saga' }]) {
  lockContract(
    `a request that NOSCRIPT puts behind its withdrawal leaves no lock${options.owner ? ', with an owner' : ''}`,
    TIMED,
    async (world, subject) => {
      const app = await subject.connect()
      await app.withLock('job', () => {}, options)
      await world.sleep(1)
      for (const line of app.lines) {
        void line.failNext(SCRIPT, 'NOSCRIPT No matching script.')
        line.delay(10)
      }
      const controller = new AbortController()
      const failure = failureOf(app.acquire('job', { ...options, signal: controller.signal }))
      controller.abort('stop')
      expect(await failure).toBe('stop')
      await world.sleep(200)
      expect(await subject.leftovers()).toEqual([])
    },
  )
}

lockContract(
  'the wait for a later name does not use up the maxHold of an earlier one',
  TIMED,
  async (world, subject) => {
    const [a, b] = [await subject.connect(), await subject.connect()]
    const blocker = b.withLock('second', () => world.sleep('4s'))
    await world.sleep(1)
    const work = () => world.sleep('4s').then(() => 'done')
    expect(await a.withLock(['first', 'second'], work, { ttl: '1s', maxHold: '5s' })).toBe('done')
    await blocker
  },
)
