import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { ask } from '../../support/ask.js'
import { figure, times, withSpread } from '../report/format.js'
import { inTurns, median } from '../turns.js'
import { fill } from './fill.js'
import { requestsPerSecond, run, withServers } from './servers.js'

const ROUNDS = 3
const MEMORY = { keys: 2_000_000 }
const EXPIRY = { keys: 1_000_000, warmUpKeys: 200_000 }
const GROWTH = { sizes: [100_000, 1_000_000, 10_000_000], requests: 500_000 }

const rowOf = (Measure, { holdfast, redis }, show = figure) => ({
  Measure,
  Holdfast: show(holdfast),
  'redis-server': show(redis),
})

async function residentMegabytes(server) {
  const [, pid] = /process_id:(\d+)/.exec(await ask(server, 'INFO', 'server'))
  const { stdout } = await run('ps', ['-o', 'rss=', '-p', pid])
  return Number(stdout) / 1024
}

/** Of the whole process, straight after the last write: no garbage collection is asked for or waited for. */
async function measureMemory(servers) {
  const sizes = {}
  for (const [name, server] of Object.entries(servers)) {
    await fill(server, MEMORY.keys)
    sizes[name] = await residentMegabytes(server)
  }
  return [rowOf('Resident MiB, two million small keys', sizes)]
}

/** Gives `keys` one deadline, and from just before it asks without a pause until none is left. */
async function slowestReplyMs(server, keys, fillMs) {
  const deadline = Math.ceil(Date.now() + fillMs)
  await fill(server, keys, 'PXAT', deadline)
  const redis = new Redis({ host: server.host, port: server.port, retryStrategy: null })
  try {
    await redis.ping()
    await sleep(deadline - Date.now() - 10)
    let slowest = 0
    for (let left = keys; left > 0;) {
      const sentAt = performance.now()
      left = await redis.dbsize()
      slowest = Math.max(slowest, performance.now() - sentAt)
    }
    return slowest
  } finally {
    redis.disconnect()
  }
}

async function measureExpiry(servers) {
  // The deadline must lie past the end of the fill, so a first fill shows how long one takes on this machine.
  const startedAt = performance.now()
  await fill(servers.holdfast, EXPIRY.warmUpKeys, 'EX', 3600)
  const msPerKey = (1.5 * (performance.now() - startedAt)) / EXPIRY.warmUpKeys
  const slowest = await inTurns(servers, ROUNDS, (server, { isWarmUp }) => {
    const keys = isWarmUp ? EXPIRY.warmUpKeys : EXPIRY.keys
    return slowestReplyMs(server, keys, 1000 + keys * msPerKey)
  })
  const row = rowOf('Slowest reply in ms, while a million keys expire at once', slowest, (all) =>
    figure(Math.max(...all)),
  )
  return [row]
}

/** Pipelined and on random keys, so that the time is the keyspace's rather than the network's. */
async function measureGrowth(servers) {
  const micros = { GET: [], SET: [] }
  for (const keys of GROWTH.sizes) {
    for (const server of Object.values(servers)) await fill(server, keys)
    for (const [command, bySize] of Object.entries(micros)) {
      const args = ['-t', command, '-P', 16, '-r', keys, '-d', 16]
      bySize.push(
        await inTurns(
          servers,
          ROUNDS,
          async (server) => 1e6 / (await requestsPerSecond(server, GROWTH.requests, args)),
        ),
      )
    }
  }
  return Object.entries(micros).flatMap(([command, bySize]) => {
    const growthOf = (name) => median(bySize.at(-1)[name]) / median(bySize[0][name])
    const growth = { holdfast: growthOf('holdfast'), redis: growthOf('redis') }
    return [
      ...GROWTH.sizes.map((keys, index) =>
        rowOf(`µs a ${command}, ${figure(keys)} keys`, bySize[index], withSpread),
      ),
      rowOf(`Growth of the time of a ${command}`, growth, times),
    ]
  })
}

/** The engine beside redis-server with millions of keys. Ten million are tried only with `full`. */
export async function measureEngineScale({ full, only = '' }) {
  const measures = { memory: measureMemory, expiry: measureExpiry, ...(full && { growth: measureGrowth }) }
  const rows = []
  for (const [name, measure] of Object.entries(measures)) {
    if (name.includes(only)) rows.push(...(await withServers(measure)))
  }
  return { rows }
}
