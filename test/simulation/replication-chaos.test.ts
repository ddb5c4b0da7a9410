import { expect, test } from 'vitest'
import { randomBelow } from '../../src/base/random.js'
import { writtenKeysOf, randomWrite } from '../support/replicated-writes.js'
import { inStep, simulate, sleep } from './replication-nodes.js'

async function positionOf(node) {
  const info = await node.info()
  return `${info.master_replid} ${info.master_repl_offset}`
}

const SEEDS = Array.from({ length: Number(process.env.FUZZ_SEEDS ?? 6) }, (_, index) => index + 1)

test.each(SEEDS)('through cuts, partitions and promotions all nodes end alike (seed %i)', (seed) =>
  simulate(
    async ({ node, partitions, random }) => {
      const config = { 'repl-backlog-size': '16kb', 'repl-timeout': 3, 'repl-ping-replica-period': 1 }
      const nodes = []
      for (const name of 'abcd') nodes.push(await node(name, config))
      for (const each of nodes) each.reader = each.client()
      const pick = (list) => list[randomBelow(random, list.length)]

      // Each node follows one before it in the list, which makes chains and no circle.
      async function rearrange() {
        nodes.unshift(...nodes.splice(randomBelow(random, nodes.length), 1))
        await nodes[0].redis.replicaof('NO', 'ONE')
        await randomWrite(nodes[1].redis, random).catch(() => {})
        for (let index = 1; index < nodes.length; index++) {
          await nodes[index].redis.replicaof(...pick(nodes.slice(0, index)).address)
        }
      }
      async function cutWithinTransaction() {
        await sleep(200)
        await nodes[0].redis.multi().incr('pair:a').append('long', random.hex(2000)).incr('pair:b').exec()
        await sleep(1 + randomBelow(random, 6))
        partitions.cut(nodes[0].name)
        await sleep(200)
      }
      const faults = [
        rearrange,
        cutWithinTransaction,
        cutWithinTransaction,
        () => partitions.cut(pick(nodes).name),
        () => partitions.cut(pick(nodes).name),
        () => partitions.split([pick(nodes).name]),
        () => partitions.heal(),
        () => sleep(2500),
      ]

      await rearrange()
      for (let round = 0; round < 60; round++) {
        for (let write = randomBelow(random, 12); write > 0; write--)
          await randomWrite(nodes[0].redis, random)
        await sleep(randomBelow(random, 2 ** randomBelow(random, 9)))
        if (random.fraction() < 0.5) await pick(faults)()
        const [a, b] = await pick(nodes).redis.mget('pair:a', 'pair:b')
        expect(a, 'half a transaction is visible').toBe(b)
        // A later full sync would hide a difference, so nodes are compared whenever they claim the same position.
        const [first, other] = [nodes[0], pick(nodes.slice(1))]
        if ((await positionOf(first)) === (await positionOf(other))) {
          expect(await writtenKeysOf(other.reader)).toEqual(await writtenKeysOf(first.reader))
        }
      }
      partitions.heal()
      for (let write = 0; write < 20; write++) await randomWrite(nodes[0].redis, random)
      await inStep(...nodes)
      const expected = await writtenKeysOf(nodes[0].redis)
      expect(Object.keys(expected).length).toBeGreaterThan(5)
      for (const { redis } of nodes.slice(1)) expect(await writtenKeysOf(redis)).toEqual(expected)
    },
    { seed, fragments: true },
  ),
)
