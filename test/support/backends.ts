import { has } from './programs.js'

/**
 * Where the contract tests run. `site` names the servers (see sites.ts), `ioredis` the copy that the client
 * comes from. One that is `optional` runs only when HOLDFAST_BACKENDS names it. Several nodes would talk
 * through every long wait, so the tests that are `virtual` run only where the topology is `single`.
 */
export const BACKENDS = [
  { name: 'engine', site: 'engine', topology: 'single', virtual: true },
  { name: 'prefix', site: 'engine', topology: 'single', virtual: true, keyPrefix: 'app:' },
  { name: 'ioredis5', site: 'engine', topology: 'single', virtual: true, ioredis: 5 },
  { name: 'bundled-sentinel', site: 'bundled-sentinel', topology: 'sentinel', virtual: true },
  { name: 'bundled-cluster', site: 'bundled-cluster', topology: 'cluster', virtual: true },
  { name: 'redis', site: 'redis', topology: 'single', real: true },
  { name: 'sentinel', site: 'sentinel', topology: 'sentinel', real: true },
  { name: 'cluster', site: 'cluster', topology: 'cluster', real: true },
  {
    name: 'sentinel-ioredis5',
    site: 'sentinel',
    topology: 'sentinel',
    real: true,
    ioredis: 5,
    optional: true,
  },
  { name: 'cluster-ioredis5', site: 'cluster', topology: 'cluster', real: true, ioredis: 5, optional: true },
  {
    name: 'cluster-prefix',
    site: 'cluster',
    topology: 'cluster',
    real: true,
    keyPrefix: 'app:',
    optional: true,
  },
]

export function requireKnown(names) {
  const known = new Set(BACKENDS.flatMap(({ name, topology }) => [name, topology]))
  const unknown = names.find((name) => !known.has(name))
  if (unknown !== undefined) throw new Error(`No back end "${unknown}". There are: ${[...known].join(', ')}`)
  return names
}

/** The back ends that HOLDFAST_BACKENDS names, with commas between, or else all that this machine can run. */
export function chosenBackends() {
  const names = process.env.HOLDFAST_BACKENDS?.split(',').map((name) => name.trim())
  if (names) return BACKENDS.filter(({ name }) => requireKnown(names).includes(name))
  return BACKENDS.filter(({ real, optional }) => !optional && (!real || has('redis-server')))
}
