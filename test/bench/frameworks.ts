import { compareServers } from './web-server.js'

const worker = new URL('./frameworks.worker.js', import.meta.url)

const PEERS = {
  Express: ['express-rate-limit', 'rate-limiter-flexible'],
  Fastify: ['@fastify/rate-limit', 'rate-limiter-flexible'],
  Hono: ['rate-limiter-flexible'],
}

/** Requests a second to a route behind each limiter. `only` picks frameworks by a part of their name. */
export async function measureFrameworks({ only = '' }) {
  const rows = []
  for (const [framework, peers] of Object.entries(PEERS).filter(([name]) => name.includes(only)))
    rows.push((await compareServers({ label: framework, worker, peers, context: { framework } })).row)
  return { rows }
}
