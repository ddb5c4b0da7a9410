import { normalised } from '../../rig/commands.js'
import { keyCommands, KEYS } from './common.js'

const fraction = (g) => g.int(-1e9, 1e9) / 1e9
const member = (g) => `m${g.int(0, 60)}`
const unit = (g) => g.pick('m', 'km', 'KM', 'ft', 'mi')
const METRES = { m: 1, km: 1000, KM: 1000, ft: 0.3, mi: 1600 }

/** V8's trigonometry and the C library's may differ in the last bit, which only a stored distance shows. */
const storedDistances = (key) =>
  normalised(['ZRANGE', key, 0, -1, 'WITHSCORES'], function round({ type, value }) {
    if (Array.isArray(value)) return { type, value: value.map(round) }
    return { type, value: /^[\d.e-]+$/.test(value) ? Number(value).toPrecision(10) : value }
  })

/** Positions within `degrees` of a centre, and searches of about that size. */
export function geoSequences(longitude, latitude, degrees) {
  const position = (g) => [
    ((longitude + fraction(g) * degrees + 540) % 360) - 180,
    Math.max(-85.05112878, Math.min(latitude + (fraction(g) * degrees) / 2, 85.05112878)),
  ]
  const anyPosition = (g) => (g.chance(0.05) ? [g.pick(180, -180, 181, g.float()), g.float()] : position(g))
  const lengths = (g, count) => {
    const name = unit(g)
    const length = () => (g.chance(0.05) ? g.float() : (fraction(g) ** 2 * degrees * 150_000) / METRES[name])
    return [g.repeat(count, count, length), name]
  }
  const order = (g) => [g.maybe(g.pick('ASC', 'DESC')), g.maybe('COUNT', g.integer(1, 9), g.maybe('ANY'))]
  const details = (g) => [g.maybe('WITHDIST'), g.maybe('WITHCOORD'), g.maybe('WITHHASH')]
  const centre = (g) => g.pick(['FROMMEMBER', member(g)], ['FROMLONLAT', anyPosition(g)])
  const shape = (g) => g.pick(['BYRADIUS', lengths(g, 1)], ['BYBOX', lengths(g, 2)])
  const radius = (g, suffix = '') => [
    g.pick(
      [`GEORADIUS${suffix}`, g.key(), anyPosition(g)],
      [`GEORADIUSBYMEMBER${suffix}`, g.key(), member(g)],
    ),
    lengths(g, 1),
    order(g),
  ]
  const search = (g) =>
    g.shuffle(centre(g), shape(g), ...order(g), g.chance(0.05) ? [centre(g), shape(g)] : [])
  return {
    length: 150,
    setup: (g) =>
      KEYS.slice(0, 3).map((key) => ['GEOADD', key, g.repeat(80, 80, () => [position(g), member(g)])]),
    inspect: [...KEYS, 'found'].map((key) => ['ZRANGE', key, 0, -1, 'WITHSCORES']),
    commands: [
      (g) => (g.chance(0.3) ? keyCommands[1](g) : ['OBJECT', 'ENCODING', 'found']),
      (g) => [
        ['GEOADD', g.key(), g.repeat(0, 2, () => g.pick('NX', 'XX', 'CH'))],
        g.repeat(1, 4, () => [anyPosition(g), member(g)]),
      ],
      (g) => [g.pick('GEOPOS', 'GEOHASH'), g.key(), g.repeat(0, 4, () => member(g))],
      (g) => ['GEODIST', g.key(), member(g), member(g), g.maybe(unit(g))],
      (g) => [radius(g, g.pick('', '_RO')), details(g)],
      (g) => ['GEOSEARCH', g.key(), search(g), details(g)],
      (g) => ['GEOSEARCH', g.key(), centre(g), shape(g)],
      (g) => [radius(g, g.chance(0.1) ? '_RO' : ''), 'STORE', 'found', g.rarely(details(g))],
      (g) => ['GEOSEARCHSTORE', 'found', g.key(), search(g), g.rarely(details(g))],
      (g) => ({
        steps: [
          g.pick([radius(g), 'STOREDIST', 'far'], ['GEOSEARCHSTORE', 'far', g.key(), search(g), 'STOREDIST']),
          storedDistances('far'),
        ],
      }),
    ],
  }
}
