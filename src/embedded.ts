import { Redis } from 'ioredis'
import type { Sources } from './client/retry.js'
import type { Origin } from './client/target.js'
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

/** An unnamed engine ends with its instance. A named one lasts as long as the process, as a server would. */
export function embeddedOrigin(url: string, sources: Sources): Origin {
  const name = url.replace(SCHEME, '')
  const engine = namedEngines().get(name) ?? startEngine(sources)
  if (name !== '') namedEngines().set(name, engine)

  const Connector = streamConnector(async () => (await engine).openStream())
  return {
    template: new Redis({ Connector, host: 'memory', port: 0, lazyConnect: true }),
    release: () => void (name === '' && engine.then((started) => started.close())),
  }
}
