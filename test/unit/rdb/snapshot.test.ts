import { expect, test } from 'vitest'
import { randomBelow, seededRandom } from '../../../src/base/random.js'
import { SnapshotEncoder } from '../../../src/engine/rdb/snapshot-encoder.js'
import { SnapshotLoader } from '../../../src/engine/rdb/snapshot-loader.js'
import { contentsOf, everyType, FAR_FUTURE, run } from '../../support/dataset.js'
import { openStored } from '../../support/stored-engine.js'

const KEYS = 240
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index))

/** Enough for many slices, with a value of each type that spans several. */
function dataset(random) {
  const large = range(300, () => random.hex(1000))
  const small = range(KEYS, (index) =>
    index % 2 ? ['SET', `key:${index}`, large[index]] : ['RPUSH', `key:${index}`, large[index], 'b'],
  )
  return [
    ...small,
    ['RPUSH', 'large:list', ...large],
    ['SADD', 'large:set', ...large],
    ['SELECT', 1],
    ...small,
    ['HSET', 'large:hash', ...large],
    ['ZADD', 'large:zset', ...large.flatMap((text, index) => [index, text])],
    ...large.map((text, index) => ['XADD', 'large:stream', `${index + 1}-0`, 'text', text]),
    ['XGROUP', 'CREATE', 'large:stream', 'group', 0],
  ]
}

function anyWrite(random) {
  const key = () => `key:${randomBelow(random, KEYS + 20)}`
  const writes = [
    ['SET', key(), 'new'],
    ['APPEND', key(), 'more'],
    ['LPOP', key()],
    ['DEL', key()],
    ['RENAME', key(), key()],
    ['MOVE', key(), 2],
    ['PEXPIREAT', key(), FAR_FUTURE],
    ['SELECT', randomBelow(random, 2)],
    ['LPOP', 'large:list'],
    ['SPOP', 'large:set'],
    ['HSET', 'large:hash', key(), 'new'],
    ['ZPOPMAX', 'large:zset'],
    ['XTRIM', 'large:stream', 'MAXLEN', 200 + randomBelow(random, 100)],
    ['XREADGROUP', 'GROUP', 'group', 'consumer', 'COUNT', 1, 'STREAMS', 'large:stream', '>'],
  ]
  const rare = random.fraction()
  return rare < 0.004
    ? ['FLUSHDB']
    : rare < 0.02
      ? ['SWAPDB', 0, 1]
      : writes[randomBelow(random, writes.length)]
}

test.each([1, 2, 3])(
  'snapshots that overlap each hold their own moment while writes go on (seed %i)',
  async (seed) => {
    const random = seededRandom(seed)
    const { server, client } = await openStored()
    const writer = server.engine.internalSession('loader')
    for (const command of dataset(random)) writer.execute(command.map(String))

    const copies = []
    for (let turn = 0; turn === 0 || copies.some(({ loader }) => !loader.done); turn++) {
      if (turn === 0 || turn === 4) {
        const target = await openStored()
        const expected = await contentsOf(client)
        const loader = new SnapshotLoader(target.server.engine)
        copies.push({ expected, target, loader, snapshot: new SnapshotEncoder(server.engine) })
      }
      for (let count = 0; count < 8; count++) writer.execute(anyWrite(random).map(String))
      const { snapshot, loader } = copies[randomBelow(random, copies.length)]
      if (!loader.done) loader.push(snapshot.read())
    }

    expect(copies[0].expected).not.toEqual(copies[1].expected)
    for (const { expected, target, loader, snapshot } of copies) {
      expect(snapshot.read()).toBeUndefined()
      loader.commit()
      expect(await contentsOf(target.client)).toEqual(expected)
    }
  },
)

test('a large collection is spread over slices', async () => {
  const { server, client } = await openStored()
  await client.rpush('list', ...range(20_000, (index) => `element ${index} of this list`))
  const snapshot = new SnapshotEncoder(server.engine)
  const backlogs = []
  for (let slice = snapshot.read(); slice; slice = snapshot.read())
    backlogs.push(slice.length + snapshot.bufferedBytes)
  expect(backlogs.length).toBeGreaterThan(5)
  expect(Math.max(...backlogs)).toBeLessThan(100_000)
})

test('a cancelled snapshot takes no more from writes', async () => {
  const { server, client } = await openStored()
  await client.mset('a', 'old', 'b', 'old')
  const snapshot = new SnapshotEncoder(server.engine)
  const atStart = snapshot.bufferedBytes
  await client.set('a', 'new')
  const afterWrite = snapshot.bufferedBytes
  snapshot.cancel()
  await client.set('b', 'new')
  expect(afterWrite).toBeGreaterThan(atStart)
  expect([snapshot.bufferedBytes, snapshot.read()]).toEqual([afterWrite, undefined])
})

test('DEBUG RELOAD keeps every type, also with no folder', async () => {
  const { client } = await openStored()
  await run(client, everyType())
  const before = await contentsOf(client)
  expect(await client.debug('RELOAD')).toBe('OK')
  expect(await contentsOf(client)).toEqual(before)
})
