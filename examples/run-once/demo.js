// Four processes race for one job, on five nodes. Run: node examples/run-once/demo.js
// The nodes are bundled engines, unless REDIS_URLS names servers, with commas between them.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createEngine } from 'holdfast/engine'

const givenUrls = process.env.REDIS_URLS?.split(',')
const engines = givenUrls ? [] : await Promise.all(Array.from({ length: 5 }, () => createEngine()))
const urls = givenUrls ?? (await Promise.all(engines.map(async (engine) => (await engine.listen()).url)))
const folder = await mkdtemp(join(tmpdir(), 'holdfast-run-once-'))

const runJob = () => once(fork(new URL('./job.js', import.meta.url), [folder, ...urls]), 'exit')
const exits = await Promise.all(Array.from({ length: 4 }, runJob))
if (exits.some(([code]) => code !== 0)) process.exitCode = 1

await Promise.all([rm(folder, { recursive: true }), ...engines.map((engine) => engine.close())])
