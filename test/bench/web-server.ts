import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { startRedis } from '../support/redis-server.js'
import { startWorkers } from '../support/workers.js'
import { contestRow } from './report/contest.js'
import { figure, percent } from './report/format.js'
import { inSteadyTurns, median, withFleets } from './turns.js'

const DELAY_WORKER = new URL('./delay.worker.js', import.meta.url)
const CONNECTIONS = 64
const ROUNDS = 5
const ROUND_SECONDS = 2

/** By wrk, since a load generator in Node would take as much of the machine as the server does. */
export async function requestsPerSecond(url) {
  const flags = ['--threads', '1', '--connections', CONNECTIONS, '--duration', `${ROUND_SECONDS}s`]
  const { stdout } = await promisify(execFile)('wrk', [...flags.map(String), url])
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests to ${url} failed:\n${stdout}`)
  return Number(/Requests\/sec:\s*(\S+)/.exec(stdout)[1])
}

async function withRedis(delayMs, measure) {
  const server = await startRedis()
  const { host, port } = server
  let relays
  try {
    if (delayMs > 0) relays = await startWorkers(1, DELAY_WORKER, { host, port, delayMs })
    return await measure(relays ? await relays[0].call('url') : server.url)
  } finally {
    await relays?.stop()
    await server.stop()
  }
}

/** Holdfast, its peers and a server that makes no call, each as a web server of `worker`'s on one new Redis. */
export async function compareServers({ label, worker, peers, context, delayMs = 0 }) {
  const libraries = ['holdfast', ...peers, 'no call']
  const { 'no call': empty, ...results } = await withRedis(delayMs, (url) =>
    withFleets({ worker, libraries, context: { ...context, url } }, (fleets) =>
      inSteadyTurns(fleets, ROUNDS, async ([server]) => {
        const perSecond = await requestsPerSecond(await server.call('url'))
        await server.call('verify')
        return { perSecond }
      }),
    ),
  )
  const [ours, limit] = [results.holdfast, empty].map((rounds) =>
    median(rounds.map((round) => round.perSecond)),
  )
  const contest = contestRow(label, results)
  contest.row['No call'] = figure(limit)
  contest.row['Holdfast, of that'] = percent(ours / limit)
  return contest
}
