import { exact } from '../../rig/commands.js'
import { isNotScan, keyCommands, KEYS, sampleSize, scanOptions, wholeScan } from './common.js'

const value = (g) => g.pick(g.string, g.integer, g.float)()

/** `isCompact`: no threshold will be passed, so the fields' order is specified. */
export function hashSequences({ isCompact = false } = {}) {
  const ordered = isCompact ? exact : (command) => command
  return {
    inspect: KEYS.map((key) => ordered(['HGETALL', key])),
    allow: isNotScan,
    commands: [
      ...keyCommands,
      (g) => ['HSET', g.key(), g.string(), value(g)],
      (g) => [g.pick('HSET', 'HMSET'), g.key(), g.repeat(1, 4, () => [g.string(), value(g)])],
      (g) => ['HSETNX', g.key(), g.string(), value(g)],
      (g) => ['HINCRBY', g.key(), g.string(), g.integer()],
      (g) => ['HINCRBYFLOAT', g.key(), g.string(), g.float()],
      (g) => [g.pick('HDEL', 'HMGET'), g.key(), g.repeat(1, 5, g.string)],
      (g) => [g.pick('HGET', 'HEXISTS', 'HSTRLEN'), g.key(), g.string()],
      (g) => ordered([g.pick('HLEN', 'HKEYS', 'HVALS', 'HGETALL'), g.key()]),
      (g) => ['HRANDFIELD', g.key(), g.maybe(sampleSize(g), g.maybe('WITHVALUES'))],
      (g) =>
        isCompact
          ? [
              'HSCAN',
              g.key(),
              g.pick(0, 0, 7, 'x'),
              g.maybe('MATCH', '[a-d]'),
              g.maybe(g.pick('COUNT', 'TYPE'), g.integer()),
            ]
          : wholeScan(['HSCAN', g.key(), 0, scanOptions(g)], 2),
    ],
  }
}
