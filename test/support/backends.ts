import { imitate, numbersAsDoubles, scriptsAcrossSlots } from './imitations.js'
import { has } from './programs.js'

/** Users that the restricted back ends log in as. */
export const RESTRICTED_USERS = {
  'no-channels': 'on >password ~* resetchannels +@all',
  'no-wait': 'on >password ~* &* +@all -wait',
}

const asUser = (username) => ({ optional: true, client: { username, password: 'password' } })

/**
 * Where the contract tests run. `site` names the servers (see sites.ts), `ioredis` the copy that the client
 * comes from. Apps connect with the options in `client`, and through `wire`. One that is `optional` runs only when HOLDFAST_BACKENDS names it, and one
 * that `standsIn` also where there is no redis-server. Several nodes would talk
 * through every long wait, so the tests that are `virtual` run only where the topology is `single`.
 */
export const BACKENDS = [
  { name: 'engine', site: 'engine', topology: 'single', virtual: true },
  { name: 'prefix', site: 'engine', topology: 'single', virtual: true, keyPrefix: 'app:', optional: true },
  { name: 'ioredis5', site: 'engine', topology: 'single', virtual: true, ioredis: 5, optional: true },
  { name: 'bundled-sentinel', site: 'bundled-sentinel', topology: 'sentinel', virtual: true, standsIn: true },
  { name: 'bundled-cluster', site: 'bundled-cluster', topology: 'cluster', virtual: true, standsIn: true },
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
  { ...asUser('no-channels'), name: 'no-channels', site: 'engine', topology: 'single', virtual: true },
  { ...asUser('no-wait'), name: 'no-wait', site: 'bundled-sentinel', topology: 'sentinel', virtual: true },
  { ...asUser('no-channels'), name: 'redis-no-channels', site: 'redis', topology: 'single', real: true },
  { ...asUser('no-wait'), name: 'redis-no-wait', site: 'sentinel', topology: 'sentinel', real: true },
  {
    name: 'proxy',
    site: 'engine',
    topology: 'single',
    virtual: true,
    wire: (stream) => imitate(stream, { refuse: scriptsAcrossSlots, rewrite: numbersAsDoubles }),
    optional: true,
  },
]

export function requireKnown(names) {
  const known = new Set(BACKENDS.flatMap(({ name, topology }) => [name, topology]))
  const unknown = names.find((name) => !known.has(name))
  if (unknown !== undefined) throw new Error(`No back end "${unknown}". There are: ${[...known].join(', ')}`)
  return names
}

/** The back ends that HOLDFAST_BACKENDS names, with commas between, or else one of each topology and the engine. */
export function chosenBackends() {
  const names = process.env.HOLDFAST_BACKENDS?.split(',').map((name) => name.trim())
  if (names) return BACKENDS.filter(({ name }) => requireKnown(names).includes(name))
  return BACKENDS.filter(
    ({ real, standsIn, optional }) => !optional && !(has('redis-server') ? standsIn : real),
  )
}
