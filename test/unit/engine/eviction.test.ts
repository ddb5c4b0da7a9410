import { expect, test, vi } from 'vitest'
import { range, recordEffects, startEngine, useFakeTime } from './harness.js'

useFakeTime()

const VALUE = 'v'.repeat(100)
const keys = (prefix, count) => range(count, (i) => `${prefix}${i + 1000}`)
const setAll = (names, options = '') => names.map((key) => `SET ${key} ${VALUE}${options}`)
const survivors = (client, names) => client.call(['EXISTS', ...names])
const limitToPresentUse = (client) => client.call(`CONFIG SET maxmemory ${client.info('used_memory')}`)

test('with no eviction a full engine refuses what adds data, until some is deleted', () => {
  const { client } = startEngine()
  client.call(...setAll(keys('k', 10)))
  limitToPresentUse(client)
  expect(client.call('SET over v', 'SET more v').message).toMatch(/^OOM/)
  expect([client.call('GET over'), client.call('DEL k1000 k1001'), client.call('SET more v')]).toEqual([
    'v',
    2,
    'OK',
  ])
})

const POLICIES = ['lru', 'lfu', 'random'].flatMap((kind) => [`allkeys-${kind}`, `volatile-${kind}`])

test.each([...POLICIES, 'volatile-ttl'])('%s stays at the limit, and sends each eviction on', (policy) => {
  const { client, engine } = startEngine({ 'maxmemory-policy': policy })
  client.call(...setAll(keys('p', 100)), ...setAll(keys('v', 100), ' EX 100'))
  limitToPresentUse(client)
  const effects = recordEffects(engine)
  client.call(...setAll(keys('n', 300), ' EX 200'))
  expect(Number(client.info('used_memory'))).toBeLessThanOrEqual(Number(client.info('maxmemory')))
  const evicted = Number(client.info('evicted_keys'))
  expect([effects.filter((unit) => unit.startsWith('DEL')).length, client.call('DBSIZE')]).toEqual([
    evicted,
    500 - evicted,
  ])
  expect(survivors(client, keys('p', 100)) === 100).toBe(policy.startsWith('volatile'))
})

test.each(POLICIES.slice(0, 4))('%s keeps the keys in use', (policy) => {
  const { client } = startEngine({ 'maxmemory-policy': policy })
  client.call(...setAll([...keys('hot', 100), ...keys('old', 400)], ' EX 1000'))
  limitToPresentUse(client)
  vi.advanceTimersByTime(5000)
  client.call(...range(20, () => ['MGET', ...keys('hot', 100)]))
  client.call(...setAll(keys('new', 250), ' EX 1000'))
  // Chance alone would keep about 60.
  expect(survivors(client, keys('hot', 100))).toBeGreaterThan(95)
})

test('volatile-ttl evicts what would expire first, and refuses writes once nothing expires', () => {
  const { client } = startEngine({ 'maxmemory-policy': 'volatile-ttl' })
  client.call(...setAll(['late'], ' EX 200'), ...setAll(['soon'], ' EX 100'))
  limitToPresentUse(client)
  expect(client.call('SET a v', 'KEYS *').sort()).toEqual(['a', 'late'])
  expect(client.call(...setAll(keys('k', 5))).message).toMatch(/^OOM/)
})

test('idle time grows and a frequency fades', () => {
  const { client } = startEngine()
  client.call('SET k v')
  vi.advanceTimersByTime(7500)
  expect([client.call('TYPE k', 'OBJECT IDLETIME k'), client.call('TOUCH k', 'OBJECT IDLETIME k')]).toEqual([
    7, 0,
  ])
  client.call('CONFIG SET maxmemory-policy allkeys-lfu', 'SET new v')
  vi.advanceTimersByTime(120_000)
  expect(client.call('OBJECT FREQ new')).toBe(3)
})

test('the memory of every type is given back when its key goes', () => {
  const { client } = startEngine()
  const empty = client.info('used_memory')
  for (const i of range(700)) {
    client.call(
      `APPEND s ${i}`,
      `RPUSH l ${i}`,
      `HSET h ${i} v`,
      `SADD e m${i}`,
      `ZADD z ${i} m${i}`,
      'XADD x * f v',
    )
  }
  expect(Number(client.info('used_memory_dataset'))).toBeGreaterThan(100_000)
  client.call('EXPIRE s 100', 'COPY z z2', 'RENAME h e', 'MOVE x 1', 'LTRIM l 1 0', 'SET z v', 'DEL s e z z2')
  client.call('SELECT 1', 'DEL x')
  expect(client.info('used_memory')).toBe(empty)
})

test('a key counts towards the memory in whichever database it gets to', () => {
  const { client } = startEngine()
  client.call('SET k v')
  const used = client.info('used_memory')
  for (const move of ['MOVE k 3', 'SWAPDB 3 15']) {
    client.call(move)
    expect(client.info('used_memory')).toBe(used)
  }
})
