import { expect } from 'vitest'
import { contract } from '../../support/contract.js'

const OWN_SERVERS = { exclusive: true, skip: ['prefix', 'ioredis5'] }
const ONE_SERVER = { exclusive: true, only: ['engine', 'redis'] }

/** Resolves once every primary has answered, with the causes of the epochs that have ended. */
function watch(world, app) {
  const causes = []
  app.on('epoch:ended', ({ cause }) => causes.push(cause))
  const isReady = () =>
    app.ready().then(
      () => true,
      () => false,
    )
  return () => world.until(isReady).then(() => causes)
}

contract(
  'a restart from a snapshot ends the epoch of every shard, for a later process too',
  OWN_SERVERS,
  async (world) => {
    const earlier = await world.connect()
    await earlier.close()
    await world.save()
    await world.restart({ keepData: 'saved' })
    const shards = world.topology === 'cluster' ? 3 : 1
    expect(await watch(world, world.connectNow())()).toEqual(Array(shards).fill('restart'))
    expect(await watch(world, world.connectNow())()).toEqual([])
  },
)

contract(
  'a process that was connected sees an empty restart, and tells the record',
  ONE_SERVER,
  async (world) => {
    const witness = await world.connect()
    const ended = watch(world, witness)
    witness.faults.cut()
    await world.restart({ keepData: false })
    await world.connect()
    const record = async () => JSON.parse(await world.redis.get(`${world.prefix}epoch:`))
    const first = await record()
    witness.faults.heal()
    expect(await ended()).toEqual(['restart'])
    expect([first, await record()]).toMatchObject([{ cause: 'first' }, { cause: 'restart', id: first.id }])
  },
)

contract('a flush ends the epoch before the next call is answered', ONE_SERVER, async (world) => {
  const ended = watch(world, await world.connect())
  await world.redis.flushall()
  await world.sleep(1100)
  expect(await ended()).toEqual(['emptied'])
})

contract('a lost connection ends no epoch', async (world) => {
  const app = await world.connect()
  const ended = watch(world, app)
  app.faults.drop()
  expect(await ended()).toEqual([])
})

contract('with durable, a restart ends no epoch', ONE_SERVER, async (world) => {
  const ended = watch(world, await world.connect({ durable: true }))
  await world.restart({ keepData: true })
  expect(await ended()).toEqual([])
})

contract('a record that something else wrote is replaced', { virtual: true }, async (world) => {
  for (const foreign of ['null', '{', Buffer.from([0xff, 0xfe])]) {
    await world.redis.set(`${world.prefix}epoch:`, foreign)
    await world.connect()
    expect(JSON.parse(await world.redis.get(`${world.prefix}epoch:`))).toMatchObject({ cause: 'first' })
  }
})

contract('a full Redis can begin an epoch', ONE_SERVER, async (world) => {
  await world.redis.config('SET', 'maxmemory', '1')
  await world.connect()
  expect(await world.redis.exists(`${world.prefix}epoch:`)).toBe(1)
})
