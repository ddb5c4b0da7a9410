import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { CONTENDERS } from './contenders.js'

const VALUES = [new Date(0), 2n ** 70n, Buffer.from([1]), new Map([[1, 2]]), new Set([1]), NaN, undefined]

export default async ({ kind, library, url, rule }) => {
  const { read, invalidate, take } = await CONTENDERS[kind][library](url, rule)
  return {
    /** Gives how often the loader ran. */
    async stampede({ readers }) {
      let loads = 0
      const load = () => (loads++, sleep(200, 'row'))
      await Promise.all(Array.from({ length: readers }, () => read('cold', load)))
      return loads
    },

    /** A slow read, and a write that overtakes it. Gives whether the next read is stale. */
    async race(key) {
      let row = 'old'
      await read(key, async () => {
        const seen = row
        row = 'new'
        await invalidate(key)
        return seen
      })
      return (await read(key, async () => row)) === 'old'
    },

    /** Gives how many kinds of value a hit gave back equal, and how many were tried. */
    async types() {
      async function survives(field, index) {
        await read(`type:${index}`, async () => ({ field }))
        return isDeepStrictEqual(await read(`type:${index}`, async () => 'not cached'), { field })
      }
      const outcomes = await Promise.all(
        VALUES.map((value, index) => survives(value, index).catch(() => false)),
      )
      return [outcomes.filter(Boolean).length, VALUES.length]
    },

    /** Gives how long one call took, or undefined if it was still out after `patienceMs`. */
    async timeOneCall({ patienceMs }) {
      const startedAt = performance.now()
      const call = take ? take('someone') : read('any', async () => 'row')
      return Promise.race([call.then(() => performance.now() - startedAt), sleep(patienceMs)])
    },

    /** Bursts on both sides of the end of a first call's period. Gives how many passed, and within what time. */
    async burst() {
      const burst = async () =>
        (await Promise.all(Array.from({ length: rule.limit }, () => take('edge')))).filter(Boolean).length
      await take('edge')
      await sleep(rule.perMs - 100)
      const startedAt = performance.now()
      const first = await burst()
      await sleep(200)
      return { passed: first + (await burst()), withinMs: performance.now() - startedAt }
    },
  }
}
