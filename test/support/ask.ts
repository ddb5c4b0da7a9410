import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'

const POLL_MS = 25

/** Sends one command to a server, on a connection of its own. */
export async function ask({ host, port, password }, name, ...args) {
  const redis = new Redis({ host, port, password, protocol: 2, retryStrategy: null, enableReadyCheck: false })
  redis.on('error', () => {})
  try {
    return await redis.call(name, ...args)
  } finally {
    redis.disconnect()
  }
}

/** Gives the first truthy value of `probe`, in real time. A probe that throws counts as not yet. */
export async function waitFor(what, probe, withinMs = 25_000) {
  const deadline = performance.now() + withinMs
  let cause
  while (performance.now() < deadline) {
    try {
      const value = await probe()
      if (value) return value
    } catch (error) {
      cause = error
    }
    await sleep(POLL_MS)
  }
  throw new Error(`Gave up waiting for ${what}`, { cause })
}

/** Resolves once so many replicas have acknowledged a write, which is later than when they show as online. */
export async function waitForReplicas({ host, port, password }, count) {
  await waitFor(`${count} replicas of port ${port}`, async () => {
    const redis = new Redis({ host, port, password, retryStrategy: null })
    redis.on('error', () => {})
    try {
      const info = await redis.info('replication')
      const offsets = [...info.matchAll(/state=online,offset=(\d+)/g)]
      // A script's PUBLISH is replicated even on a cluster, and leaves no key.
      await redis.eval("redis.call('PUBLISH', 'replicas', '')", 0)
      return offsets.length >= count && (await redis.wait(count, 200)) >= count
    } finally {
      redis.disconnect()
    }
  })
}

/** Takes a snapshot. Redis refuses while the process that fed a replica's first sync is still ending. */
export const save = (server) => waitFor('a snapshot', () => ask(server, 'SAVE'))
