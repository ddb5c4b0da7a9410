import { beforeEach, describe, expect, test, vi } from 'vitest'
import { range, startEngine } from './harness.js'

const MEGABYTE = 2 ** 20

// A quarter of this, 4 MB, is what the engine takes for its heap.
const heap = vi.hoisted(() => ({ heap_size_limit: 16 * 2 ** 20, used_heap_size: 0, external_memory: 0 }))
vi.mock('node:v8', () => ({ getHeapStatistics: () => heap }))
beforeEach(() => void (heap.used_heap_size = 0))

const nameOf = (index) => String(index).padEnd(10_000, 'n')
const isRefusal = (reply) => reply instanceof Error && reply.message.startsWith('OOM')

/** How many commands were taken before the first `OOM`. */
function countUntilRefused(send) {
  for (let taken = 0; taken < 1000; taken++) if (isRefusal(send(taken))) return taken
  throw new Error('Nothing was refused')
}

describe('what clients keep without writing a key', () => {
  test.for([
    'WATCH ?',
    'SUBSCRIBE ?',
    'PSUBSCRIBE ?',
    'SSUBSCRIBE ?',
    'BLPOP ? 0',
    'XREAD BLOCK 0 STREAMS ? $',
    'CLIENT SETNAME ?',
    'HELLO 2 SETNAME ?',
  ])('%s is refused past a share of the heap, which leaving clients give back', (command) => {
    const { engine, connect } = startEngine()
    const taken = countUntilRefused((index) => connect().call(command.replace('?', nameOf(index))))
    expect(taken).toBeGreaterThan(0)
    for (const session of engine.sessions.values()) session.close()
    expect(engine.memory.clientState.bytes).toBe(0)
  })

  test.for(['SCRIPT LOAD ?', 'EVAL ? 0'])(
    '%s refuses new scripts until a flush, and runs known ones',
    (command) => {
      const { client } = startEngine()
      const load = (index) =>
        client.call(command.split(' ').map((word) => word.replace('?', `return '${nameOf(index)}'`)))
      const taken = countUntilRefused(load)
      expect(client.info('number_of_cached_scripts')).toBe(String(taken))
      expect(isRefusal(load(0))).toBe(false)
      client.call('SCRIPT FLUSH')
      expect(countUntilRefused(load)).toBe(taken)
    },
  )

  test('repeating a command costs nothing, and undoing it gives all back', () => {
    const { client, engine } = startEngine()
    const keep = ['HELLO 3 SETNAME me', 'WATCH a a', 'SUBSCRIBE a a', 'PSUBSCRIBE *a?*', 'SSUBSCRIBE a']
    client.call(...keep)
    const { bytes } = engine.memory.clientState
    client.call(...keep, 'UNSUBSCRIBE other')
    expect(engine.memory.clientState.bytes).toBe(bytes)
    client.call('RESET')
    expect(engine.memory.clientState.bytes).toBe(0)
  })

  test('a transaction does not run after a refused WATCH', () => {
    const { client } = startEngine()
    client.send(['WATCH', ...range(50, nameOf)], 'MULTI', 'SET k v', 'EXEC', 'EXISTS k')
    expect(client.replies()).toEqual([expect.any(Error), 'OK', 'QUEUED', null, 0])
  })

  test('a refused SUBSCRIBE subscribes to nothing', () => {
    const { client } = startEngine()
    expect(isRefusal(client.call(['SUBSCRIBE', ...range(50, nameOf)]))).toBe(true)
    expect(client.call('PUBSUB CHANNELS')).toEqual([])
  })

  test('a crowded heap leaves half of the share', () => {
    const count = ({ client }) => countUntilRefused((index) => client.call(['WATCH', nameOf(index)]))
    expect(count(startEngine())).toBe(40)
    heap.used_heap_size = 100 * MEGABYTE
    expect(count(startEngine())).toBe(20)
  })

  test.for([0, 1])('it is all allowed on an engine full of data, with maxmemory %i', (maxmemory) => {
    const { client } = startEngine({ maxmemory })
    countUntilRefused((index) => client.call(['SET', index, nameOf(index)]))
    client.send('WATCH k', 'CLIENT SETNAME me', ['EVAL', "return redis.call('DEL', 'k')", 0], 'SUBSCRIBE c')
    expect(client.replies()).toEqual(['OK', 'OK', 0, ['subscribe', 'c', 1]])
  })

  test('open transactions share one limit', () => {
    const { client, connect, engine } = startEngine()
    const queue = (each) => each.call('MULTI', ['ECHO', nameOf(0)])
    countUntilRefused(() => queue(connect()))
    for (const session of engine.sessions.values()) if (session !== client.session) session.close()
    expect([queue(client), client.call('EXEC'), engine.memory.queuedBytes]).toEqual([
      'QUEUED',
      [nameOf(0)],
      0,
    ])
  })

  test('a slow log of any length drops its oldest entries', () => {
    const { client } = startEngine({ 'slowlog-log-slower-than': 0, 'slowlog-max-len': 1e9 })
    client.call(...range(1000, (index) => `ECHO ${index}`))
    expect(client.call('SLOWLOG GET 1')[0][3]).toEqual(['ECHO', '999'])
    expect(client.call('SLOWLOG LEN')).toBeLessThan(200)
  })
})

describe('a reply that would not fit', () => {
  test.for([
    ['SADD k ?', 'SRANDMEMBER k #'],
    ['HSET k ? v', 'HRANDFIELD k #'],
    ['HSET k f ?', 'HRANDFIELD k # WITHVALUES'],
    ['ZADD k 1 ?', 'ZRANDMEMBER k #'],
    ['ZADD k 1 ?', 'ZRANDMEMBER k # WITHSCORES'],
  ])('after %s, %s is refused for many draws or long ones', ([add, sample]) => {
    const { client } = startEngine()
    const draw = (member, count) => client.call('DEL k', add.replace('?', member), sample.replace('#', count))
    const replies = [draw('m', -100_000), draw(nameOf(0), -1000), draw('m', -1000), draw('m', 1e9)]
    expect(replies.map(isRefusal)).toEqual([true, true, false, false])
  })

  test('XPENDING is refused for the rows it would give, not for its count', () => {
    const { client } = startEngine()
    client.call(
      'XGROUP CREATE s g 0 MKSTREAM',
      ...range(5500, () => 'XADD s * f v'),
      'XREADGROUP GROUP g c STREAMS s >',
    )
    expect(client.call('XPENDING s g - + 1000000')).toHaveLength(5500)
    client.call(['SET', 'other', 'x'.repeat(MEGABYTE)])
    expect(isRefusal(client.call('XPENDING s g - + 1000000'))).toBe(true)
    expect(client.call('XPENDING s g - + 10')).toHaveLength(10)
  })
})
