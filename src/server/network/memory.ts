import { MemoryLink } from './memory-link.js'
import { formatAddress, type Link, type Network } from './network.js'

const HOST = '127.0.0.1'
const FIRST_FREE_PORT = 20_000

function systemError(code: string, address: string): Error {
  return Object.assign(new Error(`${code} ${address}`), { code })
}

/** A network inside this process: one machine, on which ports alone tell the nodes apart. */
export function memoryNetwork(): Network {
  const listeners = new Map<number, (link: Link) => void>()
  let nextPort = FIRST_FREE_PORT

  function freePort(): number {
    while (listeners.has(nextPort)) nextPort++
    return nextPort++
  }

  return {
    listen(address, accept) {
      if (listeners.has(address.port))
        return Promise.reject(systemError('EADDRINUSE', formatAddress(address)))
      const port = address.port || freePort()
      listeners.set(port, accept)
      const close = () => void (listeners.get(port) === accept && listeners.delete(port))
      return Promise.resolve({ host: HOST, port, close })
    },

    dial(address) {
      const [near, far] = MemoryLink.pair({ host: HOST, port: freePort() }, address)
      void Promise.resolve().then(() => {
        const accept = listeners.get(address.port)
        if (accept) accept(far)
        else near.destroy(systemError('ECONNREFUSED', formatAddress(address)))
      })
      return near
    },
  }
}
