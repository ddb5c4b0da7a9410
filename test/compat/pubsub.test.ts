import { expect, test } from 'vitest'
import { Generator } from './rig/generator.js'
import { anyOrder, describeAgainstRedis } from './rig/index.js'

const SUBSCRIBING = ['SUBSCRIBE', 'PSUBSCRIBE', 'SSUBSCRIBE', 'UNSUBSCRIBE', 'PUNSUBSCRIBE', 'SUNSUBSCRIBE']

const WRITES = [
  (g) => ['SET', g.key(), g.int(0, 9), g.maybe('EX', 1000)],
  (g) => [g.pick('APPEND', 'INCRBY', 'INCRBYFLOAT', 'GETSET', 'SETNX', 'RPUSH', 'SADD'), g.key(), 1],
  (g) => [
    g.pick('GET', 'DEL', 'GETDEL', 'PERSIST', 'LPOP', 'EXISTS', 'TYPE', 'TTL', 'STRLEN', 'TOUCH'),
    g.key(),
  ],
  (g) => [g.pick('SETBIT', 'SETRANGE'), g.key(), g.int(0, 20), g.int(0, 1)],
  (g) => ['BITFIELD', g.key(), 'SET', 'u4', 0, g.int(0, 1)],
  (g) => ['BITOP', 'OR', g.key(), g.key()],
  (g) => ['EXPIRE', g.key(), g.pick(0, 1000)],
  (g) => ['GETEX', g.key(), g.pick(['PERSIST'], ['EX', 1000], ['EXAT', 1])],
  (g) => [g.pick('RENAME', 'RENAMENX', 'COPY'), g.key(), g.key()],
  (g) => ['COPY', g.key(), g.key(), 'REPLACE'],
  (g) => g.pick(['MOVE', g.key(), g.int(0, 1)], ['SELECT', g.int(0, 1)]),
]

describeAgainstRedis('Pub/Sub', (rig) => {
  test('subscriptions, counts and deliveries', async () => {
    const g = new Generator(rig.protocol)
    const subscriber = await rig.connect()
    const channel = () => g.pick('a', 'b', 'a*')
    for (let step = 0; step < 150; step++) {
      subscriber.send([g.pick(...SUBSCRIBING), g.repeat(1, 2, channel)])
      await subscriber.drain()
      await rig.same(
        [g.pick('PUBLISH', 'SPUBLISH'), g.pick('b', 'ab'), g.string()],
        anyOrder(['PUBSUB', g.pick('CHANNELS', 'SHARDCHANNELS'), g.maybe(channel())]),
        ['PUBSUB', g.pick('NUMSUB', 'SHARDNUMSUB', 'NUMPAT'), g.repeat(0, 2, channel)],
      )
    }
  })

  test('what a subscriber may send', async () => {
    await rig.same('UNSUBSCRIBE', 'PUNSUBSCRIBE', 'SUNSUBSCRIBE', 'PUBSUB CHANNELS a b')
    await rig.same('SUBSCRIBE a', 'GET k', 'PING', 'PING x', 'CLIENT GETNAME', 'UNSUBSCRIBE', 'GET k')
    await rig.same('PSUBSCRIBE a', 'RESET', 'PUBLISH a m', 'MULTI', 'SUBSCRIBE a', 'EXEC')
  })

  test('CLIENT REPLY OFF does not silence confirmations or messages', async () => {
    const subscriber = await rig.connect()
    subscriber.send('CLIENT REPLY OFF', 'SUBSCRIBE a')
    await subscriber.receive()
    await rig.same('PUBLISH a m')
    await subscriber.receive()
  })

  test('a subscriber that publishes to itself', async () => {
    rig.client.send('SUBSCRIBE a', 'PUBLISH a m')
    await rig.client.drain()
  })

  test.each(['KEAm', 'Kg', 'Eg$n'])('keyspace notifications for %s', async (classes) => {
    const g = new Generator(classes + rig.protocol)
    const subscriber = await rig.connect()
    await subscriber.same('PSUBSCRIBE __key*')
    await rig.configure({ 'notify-keyspace-events': classes })
    await rig.same(...g.repeat(400, 400, () => g.pick(...WRITES)(g)))
    expect((await subscriber.drain()).length).toBeGreaterThan(20)
  })
})
