import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { startHoldfast } from '../../support/holdfast-server.js'
import { startRedis } from '../../support/redis-server.js'

/** redis-benchmark never ends by itself if its server is gone. */
const LONGEST_RUN_MS = 60_000

export const run = promisify(execFile)

/** Runs `measure` with both servers, fresh and with persistence off, and ends them afterwards. */
export async function withServers(measure) {
  const servers = { holdfast: await startHoldfast(), redis: await startRedis() }
  try {
    return await measure(servers)
  } finally {
    await Promise.all(Object.values(servers).map((server) => server.stop()))
  }
}

/** The requests a second of the last test that redis-benchmark runs, with its 50 clients. An error reply rejects. */
export async function requestsPerSecond({ host, port }, requests, args) {
  const flags = ['-h', host, '-p', port, '-n', requests, '--csv', ...args].map(String)
  const { stdout } = await run('redis-benchmark', flags, { timeout: LONGEST_RUN_MS })
  const [, perSecond] = JSON.parse(`[${stdout.trim().split('\n').at(-1)}]`)
  return Number(perSecond)
}
