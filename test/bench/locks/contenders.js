import { connect, connectRedlock } from 'holdfast'
import { Redis } from 'ioredis'
import { Mutex, RedlockMutex } from 'redis-semaphore'
import Redlock from 'redlock'

// The peers keep their defaults, but `redlock` has no default ttl, so it gets Holdfast's.
const TTL_MS = 30_000

async function peerOn(urls, createWithLock) {
  const clients = urls.map((url) => new Redis(url).on('error', () => {}))
  await Promise.all(clients.map((client) => client.ping()))
  return { withLock: createWithLock(clients), close: () => clients.forEach((client) => client.disconnect()) }
}

/** Each library as `withLock(name, work)` on the given servers: its single lock on one, its RedLock on several. */
export const CONTENDERS = {
  async holdfast(urls, redlockOptions) {
    const instance = urls.length === 1 ? connect(urls[0]) : connectRedlock(urls, redlockOptions)
    instance.on('outage', () => {})
    await instance.ready()
    const { withLock } = instance.lock ?? instance
    // A new Redis delays its first lock.
    if (instance.lock) await withLock(`first:${process.pid}`, () => {})
    return { withLock, close: instance.close }
  },

  'redis-semaphore': (urls) =>
    peerOn(urls, (clients) => async (name, work) => {
      const mutex = clients.length === 1 ? new Mutex(clients[0], name) : new RedlockMutex(clients, name)
      await mutex.acquire()
      try {
        return await work()
      } finally {
        await mutex.release()
      }
    }),

  redlock: (urls) =>
    peerOn(urls, (clients) => {
      const redlock = new Redlock(clients)
      return (name, work) => redlock.using([name], TTL_MS, work)
    }),
}
