import { RENEW } from '../../../src/patterns/lock/scripts.js'
import { calls, contract } from '../../support/contract.js'

const NODE_COUNT = 5

export function gate() {
  let open
  const opened = new Promise((resolve) => (open = resolve))
  return { open, opened }
}

/** The error that a promise rejects with. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a rejection, and got ${value}`)),
    (error) => error,
  )

/** Matches any script, which is all that locks send. */
export const SCRIPT = /^EVAL/
export const RENEWAL = calls(RENEW)

/** For a test of exact or long times. */
export const TIMED = { virtual: true, only: ['engine'] }

function subjectOn(world, servers, connect) {
  const onEach = (command, ...args) => Promise.all(servers.map(({ redis }) => redis[command](...args)))
  const keyOf = (name) => `${world.prefix}lock:${name}`
  const queueOf = (name) => `${world.prefix}waiters:{${world.keyPrefix}${keyOf(name)}}`
  const isTaken = async (name) =>
    (await onEach('exists', keyOf(name))).filter(Boolean).length > servers.length / 2
  return {
    servers,
    connect,
    isTaken,
    pttl: async (name) => Math.max(...(await onEach('pttl', keyOf(name)))),
    erase: (name) => onEach('del', keyOf(name)),
    untilWaiting: (name, count) =>
      world.until(async () =>
        (await onEach('zcount', queueOf(name), 0, '+inf')).every((length) => length === count),
      ),
    /** All keys but the last tokens, which stay for a minute. */
    async leftovers() {
      const keys = await Promise.all(servers.map((server) => server.keys()))
      return keys.flat().filter((key) => !key.startsWith(`${world.prefix}fence:`))
    },
  }
}

/** On a Redis that is declared durable, unless a test says otherwise: a new server then delays no lock. */
export const singleLock = (world) =>
  subjectOn(world, [world], async (options) => {
    const app = await world.connect({ durable: true, ...options })
    return Object.assign(app, app.lock, { lines: [app.faults] })
  })

export async function redlock(world, { count = NODE_COUNT, shared = true } = {}) {
  const nodes = await world.nodes(count, { shared })
  return subjectOn(world, nodes, async (options) => {
    const app = world.connectRedlock(nodes, options)
    await app.ready()
    return Object.assign(app, { lines: nodes.map((node) => app.faultsTo(node)) })
  })
}

/**
 * Declares a test for the single lock and for RedLock. The body gets the world and a subject, whose `connect` gives an
 * app with the lock's calls on it, and with `lines`: the faults of its traffic to each server.
 */
export function lockContract(name, ...rest) {
  const [options, body] = rest.length === 1 ? [{}, ...rest] : rest
  contract(`lock: ${name}`, options, (world) => body(world, singleLock(world)))
  const onNodes = { only: ['engine', 'prefix', 'redis'], ...options }
  contract(`redlock: ${name}`, onNodes, async (world) => body(world, await redlock(world)))
}
