import { expect } from 'vitest'
import { beginDraft, fillDraft, finishDraft } from '../../../src/patterns/bloom/scripts.js'
import { calls, contract } from '../../support/contract.js'
import { heldSource, range, shareOf } from './items.js'

const OPTIONS = { capacity: 2000, errorRate: 1e-4 }
const open = async (world) => (await world.connect()).bloom('ids', OPTIONS)
const keyWith = async (world, part) => (await world.keys()).find((key) => key.includes(part))

contract('readers see the old filter until the new one is whole', async (world) => {
  const [builder, reader] = [await open(world), await open(world)]
  await builder.rebuild(['old'])
  const source = heldSource(range(300))
  const rebuilding = builder.rebuild(source)
  await source.reached
  expect(await reader.hasMany(['old', 'item:0'])).toEqual([true, false])
  source.release()
  await rebuilding
  expect(await reader.hasMany(['old', 'item:0', 'item:299'])).toEqual([false, true, true])
  expect(await world.keys()).toEqual([`${world.prefix}bloom:ids`])
  expect(await world.redis.pttl(`${world.prefix}bloom:ids`)).toBe(-1)
})

contract('a source is read one slice at a time, with progress', async (world) => {
  let given = 0
  function* source() {
    while (given < 600) yield ++given
  }
  const seen = []
  await (await open(world)).rebuild(source(), { onProgress: (read) => seen.push([read, given]) })
  expect(seen).toEqual([256, 512, 600].map((count) => [count, count]))
})

contract('adds made just before a rebuild and during it are kept', async (world) => {
  const [builder, writer] = [await open(world), await open(world)]
  await writer.add('uncommitted')
  const source = heldSource(['row'])
  const rebuilding = builder.rebuild(source)
  await source.reached
  await writer.addMany(range(1100))
  source.release()
  await rebuilding
  expect(shareOf(await writer.hasMany(['uncommitted', 'row', ...range(1100)]))).toBe(1)
})

contract(
  'a long rebuild keeps every add since it began, and drops older ones',
  { virtual: true },
  async (world) => {
    const [builder, writer] = [await open(world), await open(world)]
    const patient = (await world.connect()).bloom('ids', { ...OPTIONS, commitWithin: '5m' })
    await patient.add('slow to commit')
    await writer.add('deleted')
    await world.sleep('61s')
    const source = heldSource([])
    const rebuilding = builder.rebuild(source)
    await source.reached
    for (const item of range(10)) {
      await writer.add(item)
      await world.sleep('2m')
    }
    source.release()
    await rebuilding
    expect(shareOf(await writer.hasMany(['slow to commit', ...range(10)]))).toBe(1)
    expect(await writer.has('deleted')).toBe(false)
    expect(await world.keys()).toHaveLength(1)
  },
)

contract('rebuilds that overlap both keep what was added', async (world) => {
  const [a, b] = [await open(world), await open(world)]
  const slow = heldSource(['row'])
  const rebuilding = a.rebuild(slow)
  await slow.reached
  await b.add('first')
  await b.rebuild(['row'])
  await b.add('second')
  slow.release()
  await rebuilding
  expect(await b.hasMany(['row', 'first', 'second'])).toEqual([true, true, true])
})

contract('a rebuild that fails leaves the old filter and no litter', async (world) => {
  const filter = await open(world)
  const failure = new Error('the cursor broke')
  function* broken() {
    yield* range(300)
    throw failure
  }
  await expect(filter.rebuild(broken())).rejects.toBe(failure)
  expect(await world.keys()).toEqual([])

  await filter.rebuild(['old'])
  await expect(filter.rebuild([...range(300), undefined])).rejects.toMatchObject({ code: 'BAD_ARGUMENT' })
  const controller = new AbortController()
  const hung = heldSource(range(300))
  const rebuilding = filter.rebuild(hung, { signal: controller.signal })
  await hung.reached
  controller.abort(failure)
  await expect(rebuilding).rejects.toBe(failure)
  expect(await filter.hasMany(['old', 'item:0'])).toEqual([true, false])
  expect(await world.keys()).toHaveLength(1)
})

contract('the draft of a process that died expires', { virtual: true }, async (world) => {
  const app = await world.connect()
  const source = heldSource(range(300))
  app
    .bloom('ids', OPTIONS)
    .rebuild(source)
    .catch(() => {})
  await source.reached
  app.kill()
  expect(await world.keys()).toHaveLength(2)
  await world.sleep('61s')
  expect(await world.keys()).toEqual([])
})

for (const part of ['draft', 'recent']) {
  contract(`a rebuild whose ${part} key is evicted fails, rather than lose items`, async (world) => {
    const filter = await open(world)
    await filter.rebuild(['old'])
    const source = heldSource(range(300))
    const rebuilding = filter.rebuild(source)
    await source.reached
    await filter.add('early')
    await world.redis.del(await keyWith(world, part))
    await filter.add('late')
    source.release()
    await expect(rebuilding).rejects.toMatchObject({ code: 'UNAVAILABLE' })
    expect(await filter.hasMany(['old', 'early', 'late'])).toEqual([true, true, true])
    expect(await keyWith(world, 'draft')).toBeUndefined()
  })
}

contract(
  'after recent adds were evicted, no rebuild starts until their rows are in',
  { virtual: true },
  async (world) => {
    const filter = await open(world)
    await filter.add('uncommitted')
    await world.redis.del(await keyWith(world, 'recent'))
    await filter.add('later')
    await expect(filter.rebuild([])).rejects.toThrow('try again in 60000 ms')
    await world.sleep('1m')
    await filter.rebuild(['uncommitted'])
    expect(await filter.info()).toMatchObject({ guarding: true })
  },
)

contract('a rebuild survives a lost reply at each step', async (world) => {
  const app = await world.connect()
  const filter = app.bloom('ids', OPTIONS)
  for (const [index, script] of [beginDraft, fillDraft, finishDraft].entries()) {
    const lost = app.faults.loseNextReply(calls(script))
    await filter.rebuild(range(3, `${index}:`))
    await lost
    expect(await filter.hasMany(range(3, `${index}:`))).toEqual([true, true, true])
    expect(await world.keys()).toHaveLength(1)
  }
})
