import { createHash } from 'node:crypto'
import { ask } from '../../support/ask.js'
import { ratioText } from '../report/format.js'
import { inSteadyTurns, median, pairedRatio } from '../turns.js'
import { requestsPerSecond, withServers } from './servers.js'
import { BUCKET_ARGUMENTS, TOKEN_BUCKET } from './token-bucket.js'

const ROUNDS = 5
const PIPELINED = ['-P', 16]
const SHA = createHash('sha1').update(TOKEN_BUCKET).digest('hex')

const KEYS = ['-r', 100_000]

/** `requests` is what takes about a second. */
const builtIn = (name, requests = 100_000) => ({ name, requests, args: ['-t', name, ...KEYS] })
const pipelined = (name) => ({
  name: `${name}, 16 deep`,
  requests: 640_000,
  args: ['-t', name, ...PIPELINED, ...KEYS],
})

const CASES = [
  ...['SET', 'GET', 'LPUSH', 'HSET', 'ZADD'].map((name) => builtIn(name)),
  builtIn('LRANGE_100', 50_000),
  ...['SET', 'GET'].map(pipelined),
  {
    name: 'Token-bucket script, 16 deep',
    requests: 120_000,
    args: [...PIPELINED, ...KEYS, 'EVALSHA', SHA, 1, 'bucket:__rand_int__', ...BUCKET_ARGUMENTS],
  },
]

/** `holdfast server` beside redis-server, under redis-benchmark. `only` picks cases by a part of their name. */
export function measureEngine({ only = '' }) {
  return withServers(async (servers) => {
    for (const server of Object.values(servers)) await ask(server, 'SCRIPT', 'LOAD', TOKEN_BUCKET)
    const rows = []
    for (const { name, requests, args } of CASES.filter(({ name }) => name.includes(only))) {
      const measure = async (server) => ({ perSecond: await requestsPerSecond(server, requests, args) })
      const results = await inSteadyTurns(servers, ROUNDS, measure)
      const [ours, theirs] = Object.values(results).map((rounds) => rounds.map(({ perSecond }) => perSecond))
      rows.push({
        'Requests a second': name,
        Holdfast: median(ours),
        'redis-server': median(theirs),
        Ratio: ratioText(pairedRatio(ours, theirs)),
      })
    }
    return { rows }
  })
}
