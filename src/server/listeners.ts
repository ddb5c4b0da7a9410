import { lookup } from 'node:dns/promises'
import { isIP } from 'node:net'
import { HoldfastError } from '../base/errors.js'
import { requirepass } from '../engine/settings/general.js'
import type { Settings } from '../engine/settings/settings.js'
import { messageOf } from './config/directive.js'
import { formatAddress, type Link, type Listener, type Network } from './network/network.js'
import { protectedMode } from './settings.js'

const WILDCARDS = new Map([
  ['*', '0.0.0.0'],
  ['::*', '::'],
])

/** Why an optional address may fail: the machine lacks the address or its protocol. */
const NOT_ON_THIS_MACHINE = new Set(['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'EPROTONOSUPPORT', 'ENOPROTOOPT'])

export function isLoopback(ip: string): boolean {
  return ip === '::1' || (isIP(ip) !== 0 && /^(::ffff:)?127\./.test(ip))
}

/** Whether only loopback clients may connect: there is no password, and nobody switched the protection off. */
export function isProtected(settings: Settings, hasPassword = settings.get(requirepass) !== ''): boolean {
  return settings.get(protectedMode) && !hasPassword
}

export interface Endpoints {
  /** As the `bind` directive spells them. */
  hosts: readonly string[]
  /** 0 takes a port that is free on the first address. */
  port: number
  /** Whether clients speak TLS there. Default: `false`. */
  tls?: boolean
}

/** Listens on every address, or on none. `hasPassword` is for listeners that `requirepass` alone does not guard. */
export async function listenOnAll(
  { network, settings }: { network: Network; settings: Settings },
  endpoints: Endpoints,
  accept: (link: Link) => void,
  hasPassword?: boolean,
): Promise<Listener[]> {
  const targets = await Promise.all(endpoints.hosts.map(resolveHost))
  const exposed = targets.find(({ host }) => !isLoopback(host))
  if (exposed && isProtected(settings, hasPassword)) {
    const danger = `Listening on ${exposed.host} would let other machines in without a password`
    const cure = settings.get(requirepass) === '' ? 'set requirepass' : 'take nopass from the default user'
    throw new HoldfastError('MISCONFIGURED', `${danger}: ${cure}, or else protected-mode no`)
  }

  const listeners: Listener[] = []
  for (const { host, isOptional } of targets) {
    const address = { host, port: listeners[0]?.port ?? endpoints.port }
    try {
      listeners.push(await network.listen(address, accept))
    } catch (error) {
      if (isOptional && NOT_ON_THIS_MACHINE.has((error as NodeJS.ErrnoException).code ?? '')) continue
      for (const listener of listeners) listener.close()
      throw cannotListen(formatAddress(address), error)
    }
  }
  if (listeners.length === 0) throw cannotListen('any address', 'bind names none that this machine has')
  return listeners
}

async function resolveHost(entry: string): Promise<{ host: string; isOptional: boolean }> {
  const name = entry.replace(/^-/, '')
  const host = WILDCARDS.get(name) ?? name
  try {
    return { host: isIP(host) ? host : (await lookup(host)).address, isOptional: name !== entry }
  } catch (error) {
    throw cannotListen(name, error)
  }
}

export function cannotListen(where: string, cause: unknown): HoldfastError {
  const isTaken = (cause as NodeJS.ErrnoException).code === 'EADDRINUSE'
  const reason = isTaken ? 'Address already in use' : messageOf(cause)
  return new HoldfastError('MISCONFIGURED', `Cannot listen on ${where}: ${reason}`, { cause })
}
