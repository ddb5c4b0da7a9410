// Four processes race for one job, and the first to get it dies before its result is recorded.
// Run: node examples/run-once/demo.js. It starts a bundled engine, unless REDIS_URL names a server.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createEngine } from 'holdfast/engine'

const engine = process.env.REDIS_URL ? undefined : await createEngine()
const url = process.env.REDIS_URL ?? (await engine.listen()).url
const folder = await mkdtemp(join(tmpdir(), 'holdfast-run-once-'))

const runJob = () => once(fork(new URL('./job.js', import.meta.url), [folder, url]), 'exit')
const exits = await Promise.all(Array.from({ length: 4 }, runJob))
if (exits.filter(([code]) => code === 0).length !== 3) process.exitCode = 1

await Promise.all([rm(folder, { recursive: true }), engine?.close()])
