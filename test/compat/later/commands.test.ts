import { expect, test, vi } from 'vitest'
import { isRedis } from '../../support/programs.js'
import { keyCommands, KEYS } from '../collections/sequences/common.js'
import { differingInfo, usagesOf } from '../rig/command-docs.js'
import { describeAgainstRedis } from '../rig/index.js'
import { ADDED_COMMANDS, EXTENDED_COMMANDS } from '../rig/later.js'
import { fieldExpirySequences } from './field-expiry-sequences.js'

describeAgainstRedis(
  'the commands of later versions, beside Redis 8.0',
  (rig) => {
    test('have its arity, flags, keys, categories, tips and syntax', async () => {
      const names = [...ADDED_COMMANDS, ...EXTENDED_COMMANDS]
      expect(await differingInfo(rig.client, names)).toEqual([])
      expect(await usagesOf(rig.client.engine, names)).toEqual(await usagesOf(rig.client.redis, names))
    })

    test('ranks with scores', () =>
      rig.fuzz({
        seeds: 4,
        notifications: 'Anm',
        commands: [
          keyCommands[1],
          // Redis 8.0 prints a score in its shortest form, so these are the same in 17 digits.
          (g) => ['ZADD', g.key(), g.repeat(1, 4, () => [g.int(-9, 9) / 4, g.string()])],
          (g) => [g.pick('ZRANK', 'ZREVRANK'), g.key(), g.string(), g.maybe('WITHSCORE')],
        ],
      }))

    test.for([512, 3, 0])('deadlines of fields, with up to %i in a compact hash', async (entries) => {
      await rig.configure({ 'hash-max-listpack-entries': entries })
      await rig.fuzz({ seeds: 10, notifications: 'Anm', watch: true, ...fieldExpirySequences() })
    })

    test('fields expire unasked, with the same events, and break a WATCH', async () => {
      const listener = await rig.connect()
      await rig.configure({ 'notify-keyspace-events': 'EA' })
      await listener.same('PSUBSCRIBE *')
      await rig.same('HSET k a 1 b 2', 'HEXPIRE k 1000 FIELDS 1 a', 'OBJECT ENCODING k')
      for (const [field, left] of Object.entries({ a: 1, b: 0 })) {
        await rig.same(`HPEXPIRE k 50 FIELDS 1 ${field}`, 'WATCH k')
        await vi.waitFor(async () => expect(await rig.same('HLEN k')).toBe(left), { timeout: 10_000 })
        expect(await rig.same('MULTI', 'EXEC')).toBe(null)
      }
      expect((await listener.drain()).map((message) => message[2].split(':')[1]).slice(-2)).toEqual([
        'hexpired',
        'del',
      ])
    })

    test.for([512, 0])('dumps cross both ways, with up to %i fields in a compact hash', async (entries) => {
      const { engine, redis } = rig.client
      await rig.configure({ 'hash-max-listpack-entries': entries })
      await rig.same('HSET k0 a 1 b two c 3', 'HEXPIREAT k0 9000000000 FIELDS 1 b')
      await rig.same('HEXPIREAT k0 60000000000 FIELDS 1 c')
      expect(await engine.call('RESTORE', KEYS[1], 0, await redis.call('DUMP', 'k0'))).toBe('OK')
      expect(await redis.call('RESTORE', KEYS[1], 0, await engine.call('DUMP', 'k0'))).toBe('OK')
      expect(await rig.same('HGETALL k1', 'HEXPIRETIME k1 FIELDS 3 a b c')).toEqual([-1, 9e9, 6e10])
    })
  },
  { config: { 'enable-debug-command': 'yes' }, isThere: isRedis('8.0') },
)
