import fc from 'fast-check'
import { afterEach, expect, test } from 'vitest'
import { FILL } from '../../src/patterns/cache/store.js'
import { defineScript } from '../../src/client/script.js'
import { BACKENDS } from '../support/backends.js'
import { inVirtualTime } from '../support/virtual-time.js'
import { createWorld } from '../support/world.js'

const KEYS = ['a', 'b', 'c']
const TAG_OF = { a: 'ab', b: 'ab', c: 'only c' }

const app = fc.nat(2)
const key = fc.constantFrom(...KEYS)
const lapse = fc.oneof(fc.nat(5), fc.nat(300), fc.nat(6000))
const step = (weight, kind, fields) => ({
  weight,
  arbitrary: fc.record({
    kind: fc.constant(kind),
    afterMs: fc.oneof(fc.nat(3), fc.nat(400)),
    app,
    ...fields,
  }),
})
const reading = {
  takesMs: lapse,
  fails: fc.nat(9).map((n) => n === 9),
  staleIfError: fc.boolean(),
  refreshAhead: fc.boolean(),
}

const steps = fc.array(
  fc.oneof(
    step(10, 'read', { key, ...reading }),
    step(2, 'readMany', reading),
    step(2, 'update', { key, byTag: fc.boolean(), beforeMs: lapse, afterCommitMs: lapse }),
    step(3, 'invalidate', { key, byTag: fc.boolean() }),
    step(1, 'fault', { fault: fc.constantFrom('cut', 'freeze', 'delay', 'loseNextReply'), lastsMs: lapse }),
  ),
  { minLength: 20, maxLength: 60 },
)

/** The model: each row is a counter, and a read owes at least the highest count whose write had resolved. */
async function findStaleReads(world, plan) {
  const apps = await Promise.all([0, 1, 2].map(() => world.connect()))
  for (const each of apps) each.on('outage', () => {})
  const committed = { a: 0, b: 0, c: 0 }
  const owed = { ...committed }
  const staleReads = []

  async function load(names, { takesMs, fails }) {
    const rows = new Map(names.map((name) => [name, committed[name]]))
    await world.sleep(takesMs)
    if (fails) throw Object.assign(new Error('the database is down'), { code: 'DATABASE' })
    return rows
  }

  async function check(names, read, { staleIfError, refreshAhead }) {
    const atLeast = { ...owed }
    const values = await read({
      ttl: '3s',
      wait: '2s',
      tags: names.map((name) => TAG_OF[name]),
      ...(staleIfError && { staleIfError: '1m' }),
      ...(refreshAhead && { refreshAhead: 0.5 }),
    })
    staleReads.push(...names.filter((name, index) => !(values[index] >= atLeast[name])))
  }

  const perform = {
    read: ({ cacheAside }, { key, ...how }) =>
      check(
        [key],
        async (options) => [await cacheAside(key, async () => (await load([key], how)).get(key), options)],
        how,
      ),
    readMany: ({ cache }, how) =>
      check(KEYS, (options) => cache.many(KEYS, (names) => load(names, how), options), how),
    async update({ cache }, { key, byTag, beforeMs, afterCommitMs }) {
      async function write() {
        await world.sleep(beforeMs)
        const version = ++committed[key]
        await world.sleep(afterCommitMs)
        return version
      }
      // No delay, so that the second delete cannot hide a fault of the leases.
      const version = await cache.update(byTag ? [] : key, write, {
        delay: 0,
        tags: byTag ? TAG_OF[key] : [],
      })
      owed[key] = Math.max(owed[key], version)
    },
    async invalidate({ cache }, { key, byTag }) {
      const version = ++committed[key]
      await (byTag ? cache.invalidateTag(TAG_OF[key], { delay: 0 }) : cache.invalidate(key, { delay: 0 }))
      owed[key] = Math.max(owed[key], version)
    },
    async fault({ faults }, { fault, lastsMs }) {
      void faults[fault](fault === 'delay' ? 200 : undefined)
      await world.sleep(lastsMs)
      faults.heal()
    },
  }

  const running = []
  for (const { kind, afterMs, app, ...details } of plan) {
    await world.sleep(afterMs)
    running.push(
      perform[kind](apps[app], details).then(
        () => 'done',
        (error) => error.code ?? error,
      ),
    )
  }
  const unexpected = (await Promise.all(running)).filter(
    (outcome) => !['done', 'DATABASE', 'UNAVAILABLE', 'INVALIDATION_PENDING'].includes(outcome),
  )
  expect(unexpected).toEqual([])
  return staleReads
}

function run(plan) {
  return inVirtualTime(async (fakeClock) => {
    const cleanups = []
    const engine = BACKENDS.find(({ name }) => name === 'engine')
    try {
      const world = await createWorld(engine, {
        seed: 1,
        fakeClock,
        defer: (cleanup) => cleanups.unshift(cleanup),
      })
      return await findStaleReads(world, plan)
    } finally {
      for (const cleanup of cleanups) await cleanup()
    }
  })
}

const neverStale = fc.asyncProperty(
  steps,
  async (plan) => void expect(await run(plan), 'stale reads').toEqual([]),
)
const RUNS = {
  seed: Number(process.env.HOLDFAST_SEED ?? 1),
  numRuns: Number(process.env.HOLDFAST_RUNS ?? 100),
}

const original = { ...FILL }
afterEach(() => Object.assign(FILL, original))

test('no read is stale, whatever the order of reads, writes and faults', { timeout: 600_000 }, () =>
  fc.assert(neverStale, RUNS),
)

test('without the lease check, the same search finds a stale read', async () => {
  const check = "if not cap then return { 'refused' } end"
  expect(FILL.source).toContain(check)
  Object.assign(FILL, defineScript(FILL.source.replace(check, 'cap = cap or 0'), FILL.decode))
  const { errorInstance } = await fc.check(neverStale, { ...RUNS, endOnFailure: true })
  expect(errorInstance?.message).toMatch(/^stale reads/)
})
