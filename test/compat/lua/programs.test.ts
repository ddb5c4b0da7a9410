import { expect, test } from 'vitest'
import { Generator } from '../rig/generator.js'
import { describeAgainstRedis } from '../rig/index.js'
import { brokenProgram } from './broken-programs.js'
import { programWriter } from './programs.js'
import { showing } from './show.js'

const SEEDS = Number(process.env.FUZZ_SEEDS ?? 100)

describeAgainstRedis(
  'generated Lua programs',
  (rig) => {
    test('give the same values and the same errors', async () => {
      for (let seed = 0; seed < SEEDS; seed++) {
        const program = programWriter(new Generator(seed)).program()
        const [engine, redis] = await Promise.all(
          [rig.client.engine, rig.client.redis].map((wire) => wire.call('EVAL', showing(program), 0)),
        )
        expect(redis, `seed ${seed} runs to its end:\n${program}`).toMatch(/^true, /)
        expect.soft(engine, `seed ${seed}:\n${program}`).toBe(redis)
      }
    })

    test('give the same syntax errors when broken', async () => {
      const sources = Array.from({ length: 5 * SEEDS }, (_, seed) => brokenProgram(new Generator(seed)))
      await rig.same(...sources.map((source) => ['SCRIPT', 'LOAD', source]))
    })
  },
  { protocols: [2] },
)
