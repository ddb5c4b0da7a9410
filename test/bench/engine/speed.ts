import { createHash } from 'node:crypto'
import { ask } from '../../support/ask.js'
import { times, verdict, withSpread } from '../report/format.js'
import { inTurns, median } from '../turns.js'
import { requestsPerSecond, withServers } from './servers.js'
import { BUCKET_ARGUMENTS, TOKEN_BUCKET } from './token-bucket.js'

const ROUNDS = 5
const PIPELINED = ['-P', 16]
const SHA = createHash('sha1').update(TOKEN_BUCKET).digest('hex')

/** `requests` is what takes about a fifth of a second. */
const builtIn = (name, { requests = 20_000, goal = 0.5 } = {}) => ({
  name,
  requests,
  goal,
  args: ['-t', name],
})

const pipelined = (name, keys) => ({
  name: `${name}, 16 deep${keys ? `, ${keys.toLocaleString('en-US')} keys` : ''}`,
  requests: keys ? 160_000 : 240_000,
  goal: 0.6,
  args: ['-t', name, ...PIPELINED, ...(keys ? ['-r', keys] : [])],
})

// The default tests are in redis-benchmark's order, in which the pops find what the pushes left.
const CASES = [
  ...['PING_INLINE', 'PING_MBULK'].map((name) => builtIn(name)),
  ...['SET', 'GET'].map((name) => builtIn(name, { goal: 0.75 })),
  ...['INCR', 'LPUSH', 'RPUSH', 'LPOP', 'RPOP', 'SADD', 'HSET', 'SPOP', 'ZADD', 'ZPOPMIN'].map((name) =>
    builtIn(name),
  ),
  builtIn('LRANGE_100', { requests: 10_000 }),
  ...['LRANGE_300', 'LRANGE_500', 'LRANGE_600'].map((name) => builtIn(name, { requests: 4000 })),
  builtIn('MSET'),
  ...[undefined, 100_000].flatMap((keys) => [pipelined('SET', keys), pipelined('GET', keys)]),
  {
    name: 'Token-bucket script, 16 deep',
    requests: 40_000,
    goal: 1.2,
    args: [...PIPELINED, '-r', 10_000, 'EVALSHA', SHA, 1, 'bucket:__rand_int__', ...BUCKET_ARGUMENTS],
  },
]

/** `holdfast server` beside redis-server, under redis-benchmark. `only` picks cases by a part of their name. */
export function measureEngine({ only = '' }) {
  return withServers(async (servers) => {
    for (const server of Object.values(servers)) await ask(server, 'SCRIPT', 'LOAD', TOKEN_BUCKET)
    const rows = []
    const bars = []
    for (const { name, requests, goal, args } of CASES.filter(({ name }) => name.includes(only))) {
      const rates = await inTurns(servers, ROUNDS, (server) => requestsPerSecond(server, requests, args))
      const ratio = median(rates.holdfast) / median(rates.redis)
      bars.push({ label: name, ratio })
      rows.push({
        'Requests a second': name,
        Holdfast: withSpread(rates.holdfast),
        'redis-server': withSpread(rates.redis),
        Ratio: times(ratio),
        Goal: verdict(`${goal}×`, ratio >= goal),
      })
    }
    return { rows, chart: { title: "The engine's rate beside redis-server's", bars } }
  })
}
