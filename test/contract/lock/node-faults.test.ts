import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { redlock } from './subjects.js'

const MAX_TTL_MS = 1000
/** INFO's uptime counts whole seconds. */
const SEASONING_MS = MAX_TTL_MS + 1100

/** Each strikes a node, and gives what brings it back. A node that is killed is silent, and comes back empty. */
const FAULTS = {
  killed(node) {
    node.faults.cut()
    return () => node.restart().then(() => node.faults.heal())
  },
  frozen(node) {
    node.faults.freeze()
    return () => node.faults.heal()
  },
  cut(node) {
    node.faults.cut()
    return () => node.faults.heal()
  },
  async restarted(node) {
    await node.restart()
    return () => {}
  },
}
const MIXES = Object.keys(FAULTS).flatMap((one, index, all) => all.slice(index).map((other) => [one, other]))

// The worst case for each mix: the holder has a bare majority, and the faults strike two of its three nodes.
async function strike(world, subject, mix) {
  const nodes = subject.servers
  const name = mix.join(' and ')
  const apps = await Promise.all([0, 1, 2].map(() => subject.connect({ maxTtl: MAX_TTL_MS })))
  for (const app of apps) app.on('outage', () => {})
  const first = await apps[0].acquire(name)
  for (const { redis } of nodes.slice(3)) await redis.del(`${world.prefix}lock:${name}`)

  const inside = new Set([first])
  const tokens = [first.token]
  const overlaps = []
  async function enter(context) {
    if ([...inside].some(({ signal }) => !signal.aborted) && !context.signal.aborted) overlaps.push(name)
    inside.add(context)
    tokens.push(context.token)
    await world.sleep(10)
    inside.delete(context)
  }
  const unlessLost = (error) => (error.code === 'LOCK_LOST' ? undefined : Promise.reject(error))

  const healers = await Promise.all(mix.map((fault, index) => FAULTS[fault](nodes[1 + index])))
  const rivals = Promise.all(apps.slice(1).map((app) => app.withLock(name, enter).catch(unlessLost)))
  await world.sleep(100)
  await Promise.all(healers.map((heal) => heal()))
  await world.sleep(world.virtual ? 500 : 100)
  inside.delete(first)
  await first.release()
  await rivals
  await Promise.all(apps.map((app) => app.close()))
  expect(overlaps).toEqual([])
  expect(tokens).toEqual([...new Set(tokens)].sort((one, other) => one - other))
}

const OPTIONS = { only: ['engine', 'redis'], timeout: 60_000 }

contract('no mix of two killed, frozen, cut or restarted nodes gives two holders', OPTIONS, async (world) => {
  const subject = await redlock(world, { shared: false })
  await world.sleep(SEASONING_MS)
  for (const mix of MIXES) await strike(world, subject, mix)
})
