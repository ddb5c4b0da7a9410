import { withSpread } from '../report/format.js'
import { inTurns, withFleets } from '../turns.js'

const WORKER = new URL('./fakes.worker.js', import.meta.url)
const LIBRARIES = ['holdfast', 'js-redis-server', 'ioredis-mock']
const ROUNDS = 5
const ROUND_MS = 300

const LOADS = {
  'Commands a second, 1 caller': { operation: 'command', callers: 1 },
  'Commands a second, 64 callers': { operation: 'command', callers: 64 },
  'Scripts a second, 1 caller': { operation: 'script', callers: 1 },
  'Scripts a second, 64 callers': { operation: 'script', callers: 64 },
}

const rowOf = (Measure, results) => ({
  Measure,
  ...Object.fromEntries(LIBRARIES.map((library) => [library, withSpread(results[library])])),
})

function measureStart() {
  const contenders = Object.fromEntries(LIBRARIES.map((library) => [library, library]))
  return inTurns(contenders, ROUNDS, (library) =>
    withFleets({ worker: WORKER, libraries: [library] }, (fleets) => fleets[library][0].call('open')),
  )
}

/** The engine inside a process, beside the other stand-ins for Redis that tests use. */
export async function compareFakes() {
  const rows = [rowOf('From import to first reply, ms', await measureStart())]
  await withFleets({ worker: WORKER, libraries: LIBRARIES }, async (fleets) => {
    for (const [worker] of Object.values(fleets)) await worker.call('open')
    for (const [name, load] of Object.entries(LOADS)) {
      const drive = ([worker]) => worker.call('drive', { ...load, durationMs: ROUND_MS })
      rows.push(rowOf(name, await inTurns(fleets, ROUNDS, drive)))
    }
  })
  return { rows }
}
