import { once } from 'node:events'
import { chmodSync, lstatSync, unlinkSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import type { Link, Listener } from './network.js'
import { SERVER_OPTIONS, SocketLink } from './tcp.js'

/** A `mode` of 0 leaves the permissions to the umask. */
export async function listenOnPath(
  path: string,
  mode: number,
  accept: (link: Link) => void,
): Promise<Listener> {
  if (await isAbandoned(path)) unlinkSync(path)
  const address = { host: path, port: 0 }
  const server = createServer(SERVER_OPTIONS, (socket) => accept(new SocketLink(socket, address)))
  await once(server.listen(path), 'listening')
  server.on('error', () => {})
  if (mode !== 0) chmodSync(path, mode)
  return { ...address, close: () => void server.close() }
}

/** Whether the path is a socket that a killed server left behind. */
async function isAbandoned(path: string): Promise<boolean> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSocket()) return false
  const probe = connect(path)
  return once(probe, 'connect').then(
    () => (probe.destroy(), false),
    (error: NodeJS.ErrnoException) => error.code === 'ECONNREFUSED',
  )
}
