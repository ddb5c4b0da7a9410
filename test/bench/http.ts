import { compareServers } from './web-server.js'

const worker = new URL('./http.worker.js', import.meta.url)

const CASES = [
  { label: 'Cache hits', operation: 'hit', peers: ['cache-manager'] },
  { label: 'Cache misses', operation: 'miss', peers: ['cache-manager'] },
  { label: 'Limiter decisions', operation: 'take', peers: ['rate-limiter-flexible', 'rate-limit-redis'] },
  { label: 'Free locks', operation: 'lock', peers: ['redis-semaphore'] },
]
const DEFINED = { label: 'Hits through define', operation: 'definedHit', peers: ['cacheAside'] }

async function measureCases(cases, only, delayMs) {
  const contests = []
  for (const { label, operation, peers } of cases.filter(({ label }) => label.includes(only)))
    contests.push(await compareServers({ label, worker, peers, context: { operation }, delayMs }))
  return contests
}

/** One call for each request to a `node:http` server. `only` picks cases by a part of their name. */
export async function measureHttp({ only = '' }) {
  const contests = await measureCases([...CASES, DEFINED], only, 0)
  const bars = contests.filter(({ label }) => label !== DEFINED.label)
  return {
    rows: contests.map(({ row }) => row),
    chart: { title: "Behind node:http: Holdfast's rate beside the faster peer's", bars },
  }
}

/** The same with Redis a millisecond away. */
export async function measureDelayed({ only = '' }) {
  return { rows: (await measureCases(CASES, only, 1)).map(({ row }) => row) }
}
