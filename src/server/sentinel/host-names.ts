import { lookup } from 'node:dns/promises'
import { isIP } from 'node:net'
import type { Clock } from '../../base/clock.js'
import type { SentinelOptions } from './protocol/state.js'

const HOST_NAME = /^[\w.-]{1,255}$/
const REFRESH_MS = 5000

/** Whether `host` is an IP address, or a name where names are allowed. */
export function isUsableHost(host: string, { resolveHostnames }: SentinelOptions): boolean {
  return isIP(host) !== 0 || (resolveHostnames && HOST_NAME.test(host))
}

/** The addresses behind names. Look-ups run in the background, so that a slow one holds up no ping. */
export class HostNames {
  private readonly entries = new Map<string, { ip?: string; askedAt: number }>()

  constructor(
    private readonly clock: Clock,
    private readonly options: SentinelOptions,
  ) {}

  /** The last known address. */
  ipOf(host: string): string | undefined {
    if (isIP(host) !== 0) return host
    const entry = this.entries.get(host)
    if (this.clock.monotonic() - (entry?.askedAt ?? -Infinity) > REFRESH_MS) void this.resolve(host)
    return entry?.ip
  }

  async resolve(host: string): Promise<string | undefined> {
    if (isIP(host) !== 0) return host
    if (!isUsableHost(host, this.options)) return undefined
    const entry = { ...this.entries.get(host), askedAt: Infinity }
    this.entries.set(host, entry)
    // IPv4 first, as nodes most often report each other by that.
    const found = await lookup(host, { all: true }).catch(() => [])
    entry.ip = (found.find(({ family }) => family === 4) ?? found[0])?.address ?? entry.ip
    entry.askedAt = this.clock.monotonic()
    return entry.ip
  }
}
