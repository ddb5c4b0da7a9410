import { describe, expect } from 'vitest'
import { followPostgres } from '../../src/postgres/index.js'
import { contract } from '../support/contract.js'
import { has } from '../support/programs.js'
import { FOLLOWED, PRODUCTS, usePostgres } from './support.js'

const MAX_LAG_MS = 600
const ONE_SERVER = { realTime: true, only: ['redis'] }

async function start(open, world, poolOptions?) {
  const db = await open(PRODUCTS, world.defer)
  const pool = db.poolOf(poolOptions)
  const [app, bystander] = await Promise.all([world.connect(), world.connect()])
  for (const each of [app, bystander]) each.on('warning', () => {})
  const follow = () => followPostgres(app, pool, FOLLOWED, { install: true, maxLag: MAX_LAG_MS, delay: 0 })
  const following = await follow()
  world.defer(following.close)

  const loads = {}
  async function load(id) {
    loads[id] = (loads[id] ?? 0) + 1
    return (await db.outsider.query('SELECT price FROM products WHERE id = $1', [id])).rows[0].price
  }
  const price = (reader, id, more?) =>
    reader.cacheAside(`price:${id}`, () => load(id), {
      ttl: '1h',
      tags: following.rows('products', { id }),
      ...more,
    })
  const setPrice = (writer, id, value) =>
    writer.query(`UPDATE products SET price = ${value} WHERE id = ${id}`)
  return { ...db, pool, app, bystander, follow, following, loads, price, setPrice }
}

describe.runIf(has('postgres'))('following', () => {
  const open = usePostgres()

  contract(
    'a hit is served to a process that does not follow, and ends with any write',
    { realTime: true },
    async (world) => {
      const { pool, outsider, bystander, following, loads, price, setPrice } = await start(open, world)
      const before = () => loads[1]
      await world.until(async () => before() === (await price(bystander, 1), before()))
      await setPrice(pool, 1, 11)
      expect(await price(bystander, 1)).toBe(11)
      await setPrice(outsider, 1, 12).then(following.caughtUp)
      expect(await price(bystander, 1)).toBe(12)
      await setPrice(outsider, 1, 13)
      await world.until(async () => (await price(bystander, 1)) === 13)
    },
  )

  contract('a hit sends its entry and its tags in one command', ONE_SERVER, async (world) => {
    const { app, price } = await start(open, world)
    // Entries count only once the follower has been seen to be caught up.
    await world.until(() => price(app, 1).then(() => app.stats()['cache:hit'].count > 0))
    world.clearCommands()
    await price(app, 1)
    const reads = world.commands().filter(({ args }) => args.some((arg) => /:(cache:|tag:rows)/.test(arg)))
    expect(reads.map(({ name, args }) => [name.toUpperCase(), args.length])).toEqual([['MGET', 4]])
  })

  contract(
    'with no follower, entries, those built on them and local copies are suspended, not lost',
    ONE_SERVER,
    async (world) => {
      const { outsider, bystander, follow, following, loads, price, setPrice } = await start(open, world)
      const local = { local: '1h' }
      const page = (id) =>
        bystander.cacheAside(`page:${id}`, () => price(bystander, id), { ttl: '1h', ...local })
      const tiers = []
      bystander.on('cache:hit', ({ key, tier }) => tiers.push(`${key} ${tier}`))
      const readAll = async () => [await price(bystander, 1, local), await page(2), await page(3)]
      await world.until(
        async () => (await readAll(), tiers.includes('price:1 local') && tiers.includes('page:2 local')),
      )

      await following.close()
      await setPrice(outsider, 1, 11)
      await setPrice(outsider, 2, 22)
      await world.sleep(MAX_LAG_MS)
      tiers.length = 0
      expect([await readAll(), await readAll(), tiers]).toEqual([[11, 22, 30], [11, 22, 30], []])

      world.defer((await follow()).close)
      const before = loads[3]
      expect(await readAll()).toEqual([11, 22, 30])
      expect(loads[3]).toBe(before)
    },
  )

  contract(
    'a heartbeat that arrives late does not outlast what its follower saw',
    ONE_SERVER,
    async (world) => {
      const { app, outsider, bystander, price, setPrice } = await start(open, world)
      await price(bystander, 1)
      const held = app.faults.holdNext(({ args }) => args.some((arg) => arg.includes('heartbeat@')))
      await held.reached
      await setPrice(outsider, 1, 11)
      await world.sleep(MAX_LAG_MS)
      app.faults.holdNext(({ args }) => args.some((arg) => arg.includes(':follower:')))
      held.release()
      await world.sleep(50)
      expect(await price(bystander, 1)).toBe(11)
    },
  )

  contract(
    'a heartbeat that has just come back does not vouch for a tag that another shard gave before',
    { realTime: true, only: ['bundled-cluster'] },
    async (world) => {
      const { outsider, bystander, follow, following, loads, price, setPrice } = await start(open, world)
      const ids = [1, 2, 3]
      const readAll = () => Promise.all(ids.map((id) => price(bystander, id)))
      await world.until(async () => JSON.stringify(loads) === (await readAll(), JSON.stringify(loads)))
      await following.close()
      for (const id of ids) await setPrice(outsider, id, 0)
      await world.sleep(MAX_LAG_MS)

      const held = bystander.faults.holdNext(({ args }) => args.some((arg) => arg.includes('heartbeat@')))
      const reading = readAll()
      await held.reached
      await world.sleep(20)
      world.defer((await follow()).close)
      held.release()
      expect(await reading).toEqual([0, 0, 0])
    },
  )

  contract(
    'while Redis is away a write succeeds, at once, and no process reads the old value for long',
    ONE_SERVER,
    async (world) => {
      const { app, pool, bystander, loads, price, setPrice } = await start(open, world, {
        query_timeout: 600,
      })
      await Promise.all([price(app, 1), price(app, 2), price(app, 3)])
      app.faults.freeze()
      await setPrice(pool, 1, 11)
      expect(await price(app, 1)).toBe(11)
      await world.until(() => app.stats().outage.count > 0)
      const startedAt = world.now()
      for (let value = 21; value <= 30; value++) await setPrice(pool, 2, value)
      expect(world.now() - startedAt).toBeLessThan(1000)
      await world.sleep(MAX_LAG_MS)
      expect([await price(bystander, 1), await price(bystander, 2)]).toEqual([11, 30])

      app.faults.heal()
      await world.until(async () => {
        expect([await price(app, 1), await price(app, 2)]).toEqual([11, 30])
        return app.stats()['cache:hit'].count > 0
      })
      await price(app, 3)
      expect(loads[3]).toBe(1)
    },
  )
})

describe.runIf(has('postgres'))('when PostgreSQL', () => {
  const open = usePostgres({ synchronous_commit: 'off', wal_writer_delay: '10s' })

  contract(
    'restarts the entries stay, and when it crashes none keeps a commit that was lost',
    ONE_SERVER,
    async (world) => {
      const { server, app, pool, following, loads, price, setPrice } = await start(open, world)
      const untilFollowed = () =>
        world.until(() =>
          following.caughtUp().then(
            () => true,
            () => false,
          ),
        )
      await price(app, 1)
      await server.shutDown()
      await expect(following.caughtUp()).rejects.toMatchObject({ code: 'UNAVAILABLE' })
      await server.start().then(untilFollowed)
      expect([await price(app, 1), loads[1]]).toEqual([10, 1])

      await setPrice(pool, 1, 11).then(following.caughtUp)
      expect(await price(app, 1)).toBe(11)
      await server.crash().then(server.start).then(untilFollowed)
      const { rows } = await pool.query('SELECT price FROM products WHERE id = 1')
      expect([await price(app, 1), loads[1]]).toEqual([rows[0].price, 3])
    },
  )
})
