import { test } from 'vitest'
import { describeAgainstRedis } from '../rig/index.js'
import { geoSequences } from './sequences/geo.js'

describeAgainstRedis('geo commands', (rig) => {
  test.for([
    ['in a street', 13.4, 52.5, 0.002],
    ['where the equator meets the date line', 180, 0, 3],
    ['near a pole', -40, -81, 8],
    ['all over the world', 0, 0, 170],
  ])('seeded sequences %s', ([, ...region]) =>
    rig.fuzz({ seeds: 1, notifications: 'Anm', watch: true, ...geoSequences(...region) }),
  )

  test('the corners of the map, and scores that are no positions', async () => {
    const corners = [180, -180].flatMap((x) => [85.05112878, -85.05112878, 0].map((y) => [x, y, `${x}/${y}`]))
    const scores = ['0', '1.5', '1e17', '1e19']
    const members = [...corners.map(([, , name]) => name), ...scores]
    await rig.same(['GEOADD', 'k', corners], ['ZADD', 'k', scores.map((score) => [score, score])])
    await rig.same('ZRANGE k 0 -1 WITHSCORES', ['GEOPOS', 'k', members], ['GEOHASH', 'k', members])
    for (const member of members)
      for (const radius of [0, 1, 3000, 15_000, 'inf'])
        await rig.same(['GEORADIUSBYMEMBER', 'k', member, radius, 'km', 'WITHHASH'])
  })

  test('a script gets coordinates with all their digits', () =>
    rig.same('GEOADD k 13.361389 38.115556 a', ['EVAL', "return redis.call('GEOPOS', 'k', 'a')", 0]))
})
