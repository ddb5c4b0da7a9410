import cluster from 'node:cluster'
import { Redis } from 'ioredis'
import { HoldfastError } from './base/errors.js'
import type { Origin } from './client/origin.js'
import type { Sources } from './client/retry.js'
import type { Settings } from './client/settings.js'
import { ioredisOrigin } from './client/target.js'
import { streamConnector } from './server/client.js'
import type { createEngine } from './server/index.js'

type Engine = Awaited<ReturnType<typeof createEngine>>

const SCHEME = /^memory:\/\//i

// On the global object, so that the ESM and CJS builds in one process share their named engines, and so their locks.
const registry = globalThis as Record<symbol, Map<string, Promise<Engine>> | undefined>
const namedEngines = () =>
  (registry[Symbol.for('holdfast.namedEngines')] ??= new Map<string, Promise<Engine>>())

async function startEngine({ clock, random }: Sources): Promise<Engine> {
  const { createEngine } = await import('./server/index.js')
  return createEngine({ clock, random })
}

export function isMemoryUrl(target: unknown): target is string {
  return typeof target === 'string' && SCHEME.test(target)
}

/** The engine starts at first use. An unnamed one ends with its instance, and a named one lasts as a server would. */
export function embeddedOrigin(url: string, settings: Settings): Origin {
  if (cluster.isWorker && !settings.isPerProcess) {
    const fault =
      'memory:// in a node:cluster worker would give each worker a cache, locks and limits of its own'
    const remedy = 'Connect all workers to one Redis or holdfast server, or set perProcess: true'
    throw new HoldfastError('MISCONFIGURED', `${fault}. ${remedy}`)
  }
  const name = url.replace(SCHEME, '')
  let engine: Promise<Engine> | undefined

  async function openStream() {
    engine ??= namedEngines().get(name) ?? startEngine(settings)
    if (name !== '') namedEngines().set(name, engine)
    return (await engine).openStream()
  }

  return {
    ...ioredisOrigin(
      new Redis({ Connector: streamConnector(openStream), host: 'memory', port: 0, lazyConnect: true }),
    ),
    release: () => void (name === '' && engine?.then((started) => started.close())),
  }
}
