import { execFile } from 'node:child_process'
import { delimiter } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { findProgram } from '../../support/programs.js'

const PROGRAM = fileURLToPath(new URL('./ownership.js', import.meta.url))

/** HOLDFAST_NODES lists other builds of Node, as PATH lists folders. */
const NODES = [process.execPath, ...(process.env.HOLDFAST_NODES?.split(delimiter) ?? [])]
const RUNTIMES = [
  ...NODES.map((path) => ({ name: path, path, args: [] })),
  { name: 'deno', path: findProgram('deno'), args: ['run', '--allow-all'] },
  // Its traces stop at a promise that is passed on without an await.
  { name: 'bun', path: findProgram('bun'), args: [], mayMiss: true },
]

test.for(RUNTIMES)('on $name a call re-enters only if the holder awaits it', async (runtime, { skip }) => {
  skip(runtime.path === undefined, `${runtime.name} is not on the PATH`)
  const { stdout } = await promisify(execFile)(runtime.path, [...runtime.args, PROGRAM], { timeout: 20_000 })
  const passedOn = runtime.mayMiss ? expect.stringMatching(/^(entered|DEADLOCK)$/) : 'entered'
  expect(JSON.parse(stdout)).toEqual({
    awaited: 'entered',
    returned: 'entered',
    inParallel: 'entered',
    returnedFromAsync: passedOn,
    chained: passedOn,
    throughRun: 'entered',
    detached: 'DEADLOCK',
    notAwaited: 'DEADLOCK',
  })
})
