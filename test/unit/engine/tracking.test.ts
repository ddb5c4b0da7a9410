import { expect, test } from 'vitest'
import { ReplyError } from '../../../src/engine/resp/reply.js'
import { range, startEngine } from './harness.js'

test('the tables are charged, and give all back', () => {
  const { engine, client, connect } = startEngine()
  const { shared } = engine.memory
  const listener = connect()
  listener.call(
    'CLIENT TRACKING ON BCAST PREFIX a PREFIX b',
    'CLIENT SETINFO LIB-NAME long-name',
    'CLIENT SETINFO LIB-NAME x',
  )
  const forPrefixes = shared.bytes
  expect(forPrefixes).toBeGreaterThan(100)
  client.call('CLIENT TRACKING ON', 'MGET a b c')
  expect(shared.bytes).toBeGreaterThan(forPrefixes + 300)
  client.call('SET a 1', 'FLUSHALL')
  expect(shared.bytes).toBe(forPrefixes)
  listener.session.close()
  client.call('CLIENT TRACKING OFF')
  expect([shared.bytes, engine.tracking.isActive]).toEqual([0, false])
})

test.each([0, 20_000])('with room for %i bytes, every key that was read is still invalidated', (room) => {
  const { engine, client, connect } = startEngine()
  const { shared } = engine.memory
  shared.require = (bytes) => {
    if (shared.bytes + bytes > room) throw new ReplyError('OOM')
  }
  const keys = range(200, (index) => `key${index}`)
  client.call('HELLO 3', 'CLIENT TRACKING ON')
  client.send(...keys.map((key) => ['GET', key]))
  expect(shared.bytes).toBeLessThanOrEqual(room / 2)
  connect().call(['MSET', ...keys.flatMap((key) => [key, 1])])
  const invalidated = client.replies().flatMap((reply) => reply?.[1] ?? [])
  expect(invalidated.sort()).toEqual(keys.sort())
})

test("a primary's writes and a full sync invalidate on a replica", () => {
  const { engine, client } = startEngine()
  client.call('HELLO 3', 'CLIENT TRACKING ON', 'GET k')
  engine.internalSession('primary').execute(['SET', 'k', 'v'])
  engine.keyspace.stage().commit()
  expect(client.replies()).toEqual([
    ['invalidate', ['k']],
    ['invalidate', null],
  ])
})
