import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { randomBelow, seededRandom } from '../../src/base/random.js'
import { clientOf } from '../support/dataset.js'
import { startHoldfast } from '../support/holdfast-server.js'

const ROUNDS = Number(process.env.KILL_ROUNDS ?? 3)
const WRITERS = 8
/** So that a rewrite takes long enough to be hit. */
const BALLAST_KEYS = 10_000

/** Appends 1, 2, 3… to a list of its own, and counts them in the same transaction, until the server dies. */
async function write(client, writer, acknowledged) {
  for (;;) {
    const number = acknowledged[writer] + 1
    await client.multi().rpush(`list:${writer}`, number).incr('total').exec()
    acknowledged[writer] = number
  }
}

async function countIncrements(dir) {
  const manifest = await readFile(join(dir, 'appendonlydir', 'appendonly.aof.manifest'), 'utf8')
  return manifest.match(/type i/g).length
}

test(
  'SIGKILL under load loses no acknowledged write and replays none twice',
  { timeout: ROUNDS * 20_000 },
  async () => {
    const random = seededRandom('kills')
    const server = await startHoldfast({ appendonly: 'yes' })
    onTestFinished(() => server.stop())
    const ballast = Array.from({ length: BALLAST_KEYS }, (_, index) => [`ballast:${index}`, random.hex(100)])
    await clientOf(server).mset(ballast.flat())
    const acknowledged = Array(WRITERS).fill(0)
    const sum = () => acknowledged.reduce((a, b) => a + b)
    const moreWrites = (count, from = sum()) =>
      vi.waitUntil(() => sum() >= from + count, { interval: 1, timeout: 15_000 })
    let killsInRewrites = 0

    for (let round = 0; round < ROUNDS; round++) {
      const increments = await countIncrements(server.dir)
      const writing = Promise.allSettled(
        acknowledged.map((_, writer) => write(clientOf(server), writer, acknowledged)),
      )
      await moreWrites(1 + randomBelow(random, 200))
      if (round % 3 !== 2) await clientOf(server).bgrewriteaof()
      await moreWrites(randomBelow(random, 300))
      await server.kill('SIGKILL')
      for (const { reason } of await writing) expect(reason.name).not.toBe('ReplyError')
      if ((await countIncrements(server.dir)) > increments) killsInRewrites++

      await server.start()
      const client = clientOf(server)
      for (const [writer, last] of acknowledged.entries()) {
        const numbers = await client.lrange(`list:${writer}`, 0, -1)
        // The write that was on its way may be there or not.
        expect([last, last + 1]).toContain(numbers.length)
        expect(numbers.findIndex((number, index) => Number(number) !== index + 1)).toBe(-1)
        acknowledged[writer] = numbers.length
      }
      expect(Number(await client.get('total'))).toBe(sum())
      expect(await client.exists(ballast.map(([key]) => key))).toBe(BALLAST_KEYS)
    }
    if (process.env.KILL_ROUNDS)
      console.info(`${sum()} transactions; ${killsInRewrites} kills fell within a rewrite`)
  },
)

test('a server that is frozen keeps its folder, and one that was killed does not', async () => {
  const first = await startHoldfast()
  onTestFinished(() => first.stop())
  first.freeze()
  await expect(startHoldfast({ dir: first.dir })).rejects.toThrow('Another server is using the folder')
  await first.kill('SIGKILL')
  const second = await startHoldfast({ dir: first.dir })
  await second.stop()
})
