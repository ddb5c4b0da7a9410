import { exact } from '../../rig/commands.js'
import { isNotScan, keyCommands, KEYS, keysWithCount, sampleSize, scanOptions, wholeScan } from './common.js'

const WIDE_INTEGERS = [
  '9007199254740993',
  '9007199254740992',
  '-9223372036854775808',
  '9223372036854775807',
  '65536',
]

/** `isCompact`: every member is an integer, so the order is specified. */
export function setSequences({ isCompact = false } = {}) {
  const ordered = isCompact ? exact : (command) => command
  const integer = (g) => (g.chance(0.1) ? g.pick(...WIDE_INTEGERS) : g.int(-8, 20))
  const member = (g) => (isCompact || g.chance(0.9) ? integer(g) : g.pick(g.string, g.integer)())
  const members = (g, most) => g.repeat(1, most, () => member(g))
  return {
    inspect: KEYS.map((key) => ordered(['SMEMBERS', key])),
    spoil: isCompact ? 0 : undefined,
    allow: isNotScan,
    commands: [
      ...keyCommands,
      (g) => ['SADD', g.key(), members(g, 3)],
      (g) => ['SADD', g.key(), members(g, 20)],
      (g) => [g.pick('SREM', 'SMISMEMBER'), g.key(), members(g, 8)],
      (g) => g.pick(['SISMEMBER', g.key(), member(g)], ['SCARD', g.key()], ordered(['SMEMBERS', g.key()])),
      (g) => ['SMOVE', g.key(), g.key(), member(g)],
      (g) => ordered([g.pick('SINTER', 'SUNION', 'SDIFF'), g.repeat(1, 4, g.key)]),
      (g) => [g.pick('SINTERSTORE', 'SUNIONSTORE', 'SDIFFSTORE'), g.key(), g.repeat(1, 4, g.key)],
      (g) => ['SINTERCARD', keysWithCount(g), g.maybe('LIMIT', g.integer(-1, 4))],
      (g) => ['SRANDMEMBER', g.key(), g.maybe(sampleSize(g))],
      // The two servers pop different members, so they pop from a copy.
      (g) => ({
        steps: [
          ['COPY', g.key(), 'copy'],
          ['SPOP', 'copy', g.maybe(g.integer(-1, 12), g.rarely(1))],
          'SCARD copy',
          'DEL copy',
        ],
      }),
      (g) =>
        isCompact
          ? ['SSCAN', g.key(), 0, g.maybe('COUNT', 2)]
          : wholeScan(['SSCAN', g.key(), 0, scanOptions(g)], 1),
    ],
  }
}
