import { once } from 'node:events'
import { createConnection, createServer } from 'node:net'

const LONGEST_NAP_MS = 0.1
const NEVER_SET = new Int32Array(new SharedArrayBuffer(4))

/** A port that leads to `host:port`, and holds each request for `delayMs`. Gives the URL. */
export default async ({ host, port, delayMs }) => {
  const held = []

  // Not by timers: they count whole milliseconds, and so fire early in a relay that a chatty client keeps awake.
  function pass() {
    while (held.length > 0 && held[0].dueAt <= performance.now()) held.shift().send()
    if (held.length === 0) return
    Atomics.wait(NEVER_SET, 0, 0, Math.min(LONGEST_NAP_MS, held[0].dueAt - performance.now()))
    setImmediate(pass)
  }

  const server = createServer({ noDelay: true }, (client) => {
    const redis = createConnection({ host, port, noDelay: true })
    client.on('data', (chunk) => {
      const request = { dueAt: performance.now() + delayMs, send: () => redis.write(chunk) }
      if (held.push(request) === 1) setImmediate(pass)
    })
    redis.pipe(client)
    for (const socket of [client, redis]) socket.on('error', () => {})
    client.on('close', () => redis.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { url: () => `redis://127.0.0.1:${server.address().port}` }
}
