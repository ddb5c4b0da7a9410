import { once } from 'node:events'
import { type AddressInfo, createConnection, createServer, type Socket } from 'node:net'
import { requireInteger, requireName } from '../base/arguments.js'
import type { CommandMatch, LoggedCommand } from './commands.js'
import type { Faults } from './faults.js'
import { Network } from './network.js'

const LOOPBACK = '127.0.0.1'

/** A loopback port that leads to a server, through faults. */
export interface FaultProxy extends AsyncDisposable {
  readonly host: string
  readonly port: number
  readonly url: string
  readonly faults: Faults
  /** The commands that passed, oldest first. */
  commands(match?: CommandMatch): LoggedCommand[]
  clearCommands(): void
  close(): Promise<void>
}

/**
 * Puts the kit's fault controls in front of a real server, for any client in any process.
 *
 * @example
 * const proxy = await startProxy({ host: '127.0.0.1', port: redisPort })
 * const app = connect(proxy.url)
 * proxy.faults.freeze()
 */
export async function startProxy(target: { host: string; port: number }): Promise<FaultProxy> {
  const address = { host: requireName('host', target?.host), port: requireInteger('port', target.port) }
  const network = new Network()
  const route = network.route('proxy')
  const sockets = new Set<Socket>()

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
    const link = route(createConnection({ ...address, noDelay: true }))
    sockets.add(socket)
    socket.pipe(link).pipe(socket)
    link.on('error', () => socket.resetAndDestroy())
    link.on('end', () => socket.destroySoon())
    socket.on('error', () => {})
    socket.on('close', () => {
      sockets.delete(socket)
      link.destroy()
    })
  })
  await once(server.listen(0, LOOPBACK), 'listening')
  const { port } = server.address() as AddressInfo

  async function close(): Promise<void> {
    network.faults.cut()
    for (const socket of sockets) socket.destroy()
    await new Promise((resolve) => server.close(resolve))
  }

  return {
    host: LOOPBACK,
    port,
    url: `redis://${LOOPBACK}:${port}`,
    faults: network.faults,
    commands: (match) => network.commands(match),
    clearCommands: () => network.clearCommands(),
    close,
    [Symbol.asyncDispose]: close,
  }
}
