import { badArgument, requireOptions } from './base/arguments.js'
import { HoldfastError } from './base/errors.js'
import type { Client } from './client/client.js'
import { Events } from './client/events.js'
import { CLIENT_OPTIONS, resolveSettings } from './client/settings.js'
import type { Target } from './client/target.js'
import { openClient } from './connect.js'
import { DEFAULT_TTL_MS, parseTtl } from './patterns/lock/options.js'
import { createRedlock, type Redlock, type RedlockOptions } from './patterns/redlock/index.js'

// One server under two names shows only once it answers. The same name shows at once.
function requireDistinct(targets: readonly Target[]): void {
  const second = targets.findIndex(
    (target, index) => target !== 'memory://' && targets.indexOf(target) < index,
  )
  if (second < 0) return
  const twins = `targets[${second}] repeats targets[${targets.indexOf(targets[second]!)}]`
  throw new HoldfastError('BAD_ARGUMENT', `targets must be independent servers; ${twins}`)
}

/**
 * A lock that a majority of independent servers must grant, and that outlasts the loss of the others. Returns at once.
 * @example
 * const redlock = connectRedlock(['redis://a.internal', 'redis://b.internal', 'redis://c.internal'])
 * await redlock.withLock('payout', ({ signal, token }) => payOut({ signal, token }))
 */
export function connectRedlock(targets: readonly Target[], options: RedlockOptions = {}): Redlock {
  const isList: boolean = Array.isArray(targets)
  if (!isList || targets.length === 0) {
    throw badArgument('targets', 'an array of URLs or ioredis clients, one for each server', targets)
  }
  requireOptions('the options of connectRedlock', options, [...CLIENT_OPTIONS, 'maxTtl'])
  const maxTtlMs = parseTtl('maxTtl', options.maxTtl ?? DEFAULT_TTL_MS)
  const settings = resolveSettings(options, new Events())
  const clients: Client[] = []
  try {
    for (const target of targets) clients.push(openClient(target, settings))
    requireDistinct(targets)
  } catch (error) {
    for (const client of clients) void client.lifecycle.close({ timeout: 0 })
    throw error
  }
  return createRedlock(clients, settings, maxTtlMs)
}
