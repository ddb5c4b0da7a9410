import { test } from 'vitest'
import { payload, string } from '../support/rdb-samples.js'
import { describeAgainstRedis, near } from './rig/index.js'

const latin1 = (buffer) => buffer.toString('latin1')
const VALUE = latin1(payload(10, 0, string('value')))
const OTHER_PAYLOADS = [payload(6, 2, 1, string('a')), payload(99, 0, 0), payload(10, 99), payload(10, 2, 0)]

describeAgainstRedis('DUMP and RESTORE', (rig) => {
  test('short strings dump to the same bytes', async () => {
    for (const value of ['', 'text', '-1', '300', '70000', '5000000000', '01']) {
      await rig.same(['SET', 'k', value], 'DUMP k', 'DUMP missing')
    }
  })

  test('RESTORE sets the idle time or the frequency', async () => {
    await rig.same(['RESTORE', 'idle', 0, VALUE, 'IDLETIME', 1000], near('OBJECT IDLETIME idle', 5))
    await rig.configure({ 'maxmemory-policy': 'allkeys-lfu', 'lfu-decay-time': 0 })
    await rig.same(['RESTORE', 'often', 0, VALUE, 'FREQ', 100], 'OBJECT FREQ often')
  })

  test('RESTORE notifies, and wakes a client that waits', async () => {
    const [listener, waiter] = [await rig.connect(), await rig.connect()]
    await rig.configure({ 'notify-keyspace-events': 'KEA' })
    await listener.same('PSUBSCRIBE __keyevent*')
    await waiter.block('BLPOP k 0')
    await rig.same(['RESTORE', 'k', 0, latin1(payload(10, 1, 2, string('a'), string('b')))])
    await waiter.receive()
    await rig.same(['RESTORE', 'k', 1, VALUE, 'REPLACE', 'ABSTTL'])
    await listener.drain()
  })

  test('seeded sequences', () =>
    rig.fuzz({
      seeds: 3,
      length: 150,
      inspect: ['TYPE k0', 'TYPE k1'],
      // The result of a short ttl depends on timing.
      allow: (args) => !(args[2] > 0 && args[2] < 100_000),
      commands: [
        (g) => [
          g.pick('RESTORE', 'RESTORE-ASKING'),
          g.key(),
          g.pick(0, 0, 500_000, -1, 'x'),
          g.pick(VALUE, VALUE, VALUE, `${VALUE}x`, 'short', ...OTHER_PAYLOADS.map(latin1)),
          g.shuffle(
            g.maybe('REPLACE'),
            g.rarely('ABSTTL'),
            g.rarely('IDLETIME', g.int(-1, 9)),
            g.rarely('FREQ', g.pick(-1, 5, 256)),
          ),
        ],
        (g) => ['DEL', g.key()],
        (g) => ['TTL', g.key()],
      ],
    }))
})
