import { Mutex, RedlockMutex } from 'redis-semaphore'
import Redlock5 from 'redlock'
import Redlock4 from 'redlock4'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { redlock, singleLock } from './subjects.js'

const TTL_MS = 10_000
const orNull = () => null

/** `tryLock` gives a function that releases, or null. */
const PEERS = {
  'redlock 4': {
    lockPrefix: '',
    tryLock: (clients, name) =>
      new Redlock4(clients, { retryCount: 0 }).lock(name, TTL_MS).then((lock) => () => lock.unlock(), orNull),
  },
  'redlock 5': {
    lockPrefix: '',
    tryLock: (clients, name) =>
      new Redlock5(clients, { retryCount: 0 })
        .acquire([name], TTL_MS)
        .then((lock) => () => lock.release(), orNull),
  },
  'redis-semaphore': {
    lockPrefix: 'mutex:',
    async tryLock(clients, name) {
      const options = { acquireAttemptsLimit: 1, lockTimeout: TTL_MS }
      const mutex =
        clients.length === 1 ? new Mutex(clients[0], name, options) : new RedlockMutex(clients, name, options)
      return (await mutex.tryAcquire()) ? () => mutex.release() : null
    },
  },
}

for (const [peer, { lockPrefix, tryLock }] of Object.entries(PEERS)) {
  for (const [kind, subjectOf] of Object.entries({ lock: singleLock, redlock })) {
    contract(
      `${kind} excludes, and is excluded by, ${peer}`,
      { only: ['engine', 'redis'] },
      async (world) => {
        const subject = await subjectOf(world)
        const app = await subject.connect({ lockPrefix })
        const clients = subject.servers.map((server) => server.redis)
        const name = `${world.prefix}order`

        for (const options of [{}, { owner: 'saga' }]) {
          const releaseTheirs = await world.until(() => tryLock(clients, name))
          expect(await app.tryAcquire(name, options)).toBeNull()
          const waiting = app.acquire(name, options)
          await releaseTheirs()
          const hold = await waiting
          expect(await tryLock(clients, name)).toBeNull()
          expect(await hold.release()).toBe(true)
        }
        await app.withLock(name, async () => expect(await tryLock(clients, name)).toBeNull())
      },
    )
  }
}

contract('a holder of 0.1.0 excludes ours, and our tokens rise past its own', async (world) => {
  const app = await singleLock(world).connect()
  const key = `${world.prefix}lock:order`
  const theirs = (Date.now() + 40_000) * 1000
  await world.redis.set(`${world.prefix}fence:{${world.keyPrefix}${key}}`, theirs, 'PX', 60_000)
  for (const value of ['holdfast exclusive', `holdfast ${theirs} ${theirs} 0f.1 exclusive 7 web-1 `]) {
    await world.redis.set(key, value, 'PX', TTL_MS)
    expect(await app.tryAcquire('order')).toBeNull()
  }
  const waiting = app.withLock('order', ({ token }) => token)
  await world.redis.del(key)
  expect(await waiting).toBe(theirs + 1)
})
