import { randomBytes } from 'node:crypto'
import { Command } from 'ioredis'
import { sleep, systemClock } from '../../src/base/clock.js'
import { parseDuration } from '../../src/base/duration.js'
import { seededRandom } from '../../src/base/random.js'
import * as holdfast from '../../src/index.js'
import { FaultScope } from '../../src/testing/fault-scope.js'
import { Network } from '../../src/testing/network.js'
import { Participants } from '../../src/testing/participants.js'
import { openSite } from './sites.js'

const POLL_MS = 10
const toMs = (duration) => parseDuration('duration', duration, { zero: true })

async function until(condition, { within = '10s' } = {}) {
  const deadline = performance.now() + toMs(within)
  for (;;) {
    const value = await condition()
    if (value) return value
    if (performance.now() > deadline) throw new Error(`Still false after ${within}: ${condition}`)
    await sleep(systemClock, POLL_MS)
  }
}

/** What a test can do to servers past all faults: look at them, restart them, flush their scripts. */
function inspect(site, { keyPrefix = '' }, prefix, defer) {
  const unseen = new Network()
  const redis = site.client(unseen.route('raw')).on('error', () => {})
  defer(() => {
    redis.disconnect()
    unseen.faults.cut()
  })

  async function primaries() {
    if (!redis.isCluster) return [redis]
    await redis.ping()
    return redis.nodes('master')
  }
  const onPrimaries = async (...command) =>
    Promise.all((await primaries()).map((node) => node.call(...command)))
  function requireOwnServers() {
    if (!site.restart) throw new Error('Other tests share this server: mark the test { exclusive: true }')
  }

  return {
    redis,
    primaries,
    /** All but the records of epochs, which every instance leaves. */
    async keys() {
      const keys = await onPrimaries('KEYS', `${keyPrefix}${prefix}*`)
      const names = keys.flatMap((found) => found.map((key) => key.slice(keyPrefix.length)))
      return names.filter((name) => !name.startsWith(`${prefix}epoch:`)).sort()
    },
    /** Takes the snapshot that `restart({ keepData: 'saved' })` goes back to. */
    async save() {
      requireOwnServers()
      await (site.save ? site.save() : until(() => onPrimaries('SAVE').catch(() => false)))
    },
    async restart(options) {
      requireOwnServers()
      await site.restart(options)
    },
    async flushScripts() {
      requireOwnServers()
      await onPrimaries('SCRIPT', 'FLUSH')
    },
  }
}

function requirePrefixedOnce(commands, keyPrefix) {
  for (const { name, args } of commands) {
    // ioredis takes a sharded channel for a key too, and prefixes it likewise.
    for (const key of new Command(name.toLowerCase(), [...args]).getKeys()) {
      if (!key.startsWith(keyPrefix) || key.startsWith(keyPrefix + keyPrefix)) {
        throw new Error(`${name} got the key "${key}", which must start with "${keyPrefix}" once`)
      }
    }
  }
}

/** All that a contract test gets. What it opens is handed to `defer`, which runs last in, first out. */
export async function createWorld(backend, { seed, exclusive, config, fakeClock, defer }) {
  // The same on every run where the servers are the test's own, so that a seed fixes every byte sent.
  const prefix = backend.real ? `t${randomBytes(4).toString('hex')}:` : 'test:'
  const network = new Network()
  const participants = new Participants(network, seed)
  const sites = []

  async function open(name, options) {
    const site = await openSite(backend, { ...options, fakeClock, random: seededRandom(`${seed}/${name}`) })
    sites.push(site)
    return site
  }
  defer(() => Promise.all(sites.map((site) => site.stop())))
  const site = await open('engine', { exclusive, config })
  defer(() => backend.keyPrefix && requirePrefixedOnce(network.commands(), backend.keyPrefix))
  defer(() => participants.close())

  /** `client` has options for ioredis, and `wire` puts an imitation between it and the faults. */
  const clientOfApp = (own, route, { client, wire = backend.wire ?? ((stream) => stream) } = {}) =>
    own.client((server) => wire(route(server)), { lazyConnect: true, ...backend.client, ...client })

  const connectNow = (options, how) =>
    participants.addApp(({ clock, random, route }) =>
      holdfast.connect(clientOfApp(site, route(), how), { prefix, clock, random, ...options }),
    )

  const siteOf = new Map()
  async function startNode(index, shared) {
    const own = await open(`node-${siteOf.size + index}`, { exclusive: !shared, sharedNode: index })
    const faults = new FaultScope()
    const client = (options) => participants.addClient((route) => own.client(route, options), [faults])
    const node = { ...inspect(own, backend, prefix, defer), faults, client, clock: own.clock }
    siteOf.set(node, own)
    return node
  }

  function connectRedlock(nodes, options) {
    const scopes = new Map(nodes.map((node) => [node, new FaultScope()]))
    const app = participants.addApp(({ clock, random, route }) => {
      const clientOf = (node) => clientOfApp(siteOf.get(node), route(node.faults, scopes.get(node)))
      return holdfast.connectRedlock(nodes.map(clientOf), { prefix, clock, random, ...options })
    })
    return Object.assign(app, { faultsTo: (node) => scopes.get(node) })
  }

  return {
    ...inspect(site, backend, prefix, defer),
    backend: backend.name,
    topology: backend.topology,
    virtual: fakeClock !== undefined,
    seed,
    random: seededRandom(`${seed}/test`),
    prefix,
    /** What the back end's clients put before each key. */
    keyPrefix: backend.keyPrefix ?? '',
    defer,
    /** The server's clock, on the engine only. */
    serverClock: site.clock,

    connectNow,
    async connect(options, how) {
      const app = connectNow(options, how)
      await app.ready()
      return app
    },
    /** With no faults and no log of commands, which would cost a large burst more than Redis does. */
    async connectUnobserved(options) {
      const app = holdfast.connect(
        site.client((server) => server, { lazyConnect: true }),
        { prefix, ...options },
      )
      defer(() => app.close({ timeout: 0 }))
      await app.ready()
      return app
    },
    client: (options) => participants.addClient((route) => site.client(route, options)),
    /** Real nodes that are `shared` with other tests cost no start, but cannot be restarted. */
    nodes: (count, { shared = false } = {}) =>
      Promise.all(Array.from({ length: count }, (_, index) => startNode(index, shared))),
    connectRedlock,

    faults: network.faults,
    commands: (match) => network.commands(match),
    clearCommands() {
      if (backend.keyPrefix) requirePrefixedOnce(network.commands(), backend.keyPrefix)
      network.clearCommands()
    },

    now: () => performance.now(),
    sleep: (duration) => sleep(systemClock, toMs(duration)),
    until,
    skip(duration) {
      if (!fakeClock) throw new Error('Real time cannot be skipped: mark the test { virtual: true }')
      fakeClock.jump(toMs(duration))
    },
  }
}
