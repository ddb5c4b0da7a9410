import { keyCommands, KEYS, wholeScan } from '../collections/sequences/common.js'
import { normalised } from '../rig/commands.js'

const FIELDS = [...'abcdef']
const field = (g) => g.pick(...FIELDS)

function fields(g) {
  const names = g.repeat(1, 3, () => field(g))
  return ['FIELDS', g.chance(0.05) ? g.integer() : names.length, names]
}

const condition = (g) => g.maybe(g.pick('NX', 'XX', 'GT', 'LT'))
const oddTime = (g) => g.pick(0, 0, -1, 'x', 2 ** 46, '9223372036854775807')

/** The servers run a command at different moments, so only the leading digits of a time are the same. */
const roughly = (command) =>
  normalised(command, (reply) => {
    const round = ({ type, value }) => ({ type, value: value > 0 ? Number(value).toPrecision(3) : value })
    return Array.isArray(reply.value) ? { ...reply, value: reply.value.map(round) } : reply
  })

export const deadlinesOf = (key) => ['HPEXPIRETIME', key, 'FIELDS', FIELDS.length, FIELDS]

/** Deadlines are past or far off, so that none passes during a sequence. */
export const fieldExpirySequences = () => ({
  inspect: [...KEYS.flatMap((key) => [['HGETALL', key], roughly(deadlinesOf(key))]), 'DEBUG DIGEST'],
  allow: ([name]) => !/^(debug|hscan)$/i.test(name),
  commands: [
    keyCommands[1],
    (g) => g.pick(['RENAME', g.key(), g.key()], ['DEBUG', 'DIGEST']),
    (g) => ['HSET', g.key(), g.repeat(1, 5, () => [field(g), g.int(0, 9)])],
    (g) => [g.pick('HSET', 'HSETNX', 'HINCRBY', 'HINCRBYFLOAT'), g.key(), field(g), g.int(0, 9)],
    (g) => [g.pick('HDEL', 'HGET', 'HMGET', 'HEXISTS', 'HSTRLEN'), g.key(), field(g)],
    (g) => g.pick([g.pick('HLEN', 'HGETALL'), g.key()], wholeScan(['HSCAN', g.key(), 0, 'COUNT', 99], 2)),
    (g) => ['HEXPIREAT', g.key(), g.chance(0.2) ? oddTime(g) : g.int(7, 9) * 1e9, condition(g), fields(g)],
    (g) => ['HPEXPIREAT', g.key(), g.pick(1, 8e12, 8e12 + 1, 2 ** 46 - 1), condition(g), fields(g)],
    // No GT or LT, which would depend on the millisecond.
    (g) => {
      const [name, time] = g.pick(['HEXPIRE', 1e6], ['HPEXPIRE', 1e9])
      return [name, g.key(), g.chance(0.2) ? oddTime(g) : time, g.maybe(g.pick('NX', 'XX')), fields(g)]
    },
    (g) => ['HPERSIST', g.key(), fields(g)],
    (g) => roughly([g.pick('HTTL', 'HPTTL', 'HEXPIRETIME', 'HPEXPIRETIME'), g.key(), fields(g)]),
  ],
})
