import { once } from 'node:events'
import { createConnection, createServer } from 'node:net'

/** A port that leads to `host:port`, and holds each request for `delayMs`. Gives the URL. */
export default async ({ host, port, delayMs }) => {
  const server = createServer({ noDelay: true }, (client) => {
    const redis = createConnection({ host, port, noDelay: true })
    client.on('data', (chunk) => setTimeout(() => redis.write(chunk), delayMs))
    redis.pipe(client)
    for (const socket of [client, redis]) socket.on('error', () => {})
    client.on('close', () => redis.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { url: () => `redis://127.0.0.1:${server.address().port}` }
}
