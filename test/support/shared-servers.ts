import { once } from 'node:events'
import { createServer } from 'node:http'
import { REAL_SERVERS } from './real-servers.js'

/**
 * A global setup. Test files run in processes of their own, so they ask here for the servers that they
 * share. Each kind starts when it is first asked for: a run of unit tests starts none.
 */
export default async function serveSharedServers(project) {
  const started = new Map()
  const desk = createServer((request, response) => {
    // `redis/2` is a further server of the kind `redis`.
    const site = request.url.slice(1)
    if (!started.has(site)) started.set(site, REAL_SERVERS[site.split('/')[0]]())
    started.get(site).then(
      ({ address }) => response.end(JSON.stringify(address)),
      (error) => response.writeHead(500).end(error.stack),
    )
  })
  await once(desk.listen(0, '127.0.0.1'), 'listening')
  project.provide('sharedServers', `http://127.0.0.1:${desk.address().port}`)

  return async () => {
    desk.close().closeAllConnections()
    await Promise.allSettled([...started.values()].map(async (servers) => (await servers).stop()))
  }
}
