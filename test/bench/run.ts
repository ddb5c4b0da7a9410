// `npm run bench -- [section…] [--write] [--full] [--only text]`. See docs/benchmarks.md.
import { execFileSync } from 'node:child_process'
import { availableParallelism, cpus, totalmem } from 'node:os'
import { parseArgs } from 'node:util'
import { format } from 'prettier'
import { findProgram, has } from '../support/programs.js'
import { compareFakes } from './engine/fakes.js'
import { measureEngineScale } from './engine/scale.js'
import { measureEngine } from './engine/speed.js'
import { measureFrameworks } from './frameworks.js'
import { measureDelayed, measureHttp } from './http.js'
import { compareCaches, compareLimiters } from './library/correctness.js'
import { measureLoop } from './library/speed.js'
import { measureContended } from './locks/contention.js'
import { measureRedlock } from './locks/redlock.js'
import { measurePersistence } from './persistence.js'
import { measurePostgres } from './postgres.js'
import { table } from './report/format.js'
import { writeToManual } from './report/manual.js'
import { measureScaling } from './scaling.js'

/** Each takes `{ full, only }` and gives `{ rows, chart? }`. */
const SECTIONS = {
  http: measureHttp,
  delayed: measureDelayed,
  frameworks: measureFrameworks,
  loop: measureLoop,
  'cache-correctness': compareCaches,
  'limiter-correctness': compareLimiters,
  postgres: measurePostgres,
  contended: measureContended,
  redlock: measureRedlock,
  scaling: measureScaling,
  persistence: measurePersistence,
  engine: measureEngine,
  'engine-scale': measureEngineScale,
  fakes: compareFakes,
}

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { write: { type: 'boolean' }, full: { type: 'boolean' }, only: { type: 'string' } },
})

function refuse(message) {
  console.error(message)
  process.exit(1)
}

function describeMachine() {
  const [redis] = /[\d.]+/.exec(execFileSync('redis-server', ['--version'], { encoding: 'utf8' }))
  const hardware = `${availableParallelism()} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB`
  return `${hardware}, ${process.platform} ${process.arch}, Node ${process.versions.node}, Redis ${redis}.`
}

const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name))
if (unknown) refuse(`There is no section "${unknown}". There are: ${Object.keys(SECTIONS).join(', ')}`)
if (!has('redis-server') || !has('redis-benchmark') || !findProgram('wrk'))
  refuse('The benchmark needs redis-server, redis-benchmark and wrk.')
if (options.write && options.only) refuse('--write takes whole sections, so it cannot go with --only.')

console.log(describeMachine())
if (options.write) await writeToManual('machine', describeMachine())
for (const name of positionals.length > 0 ? positionals : Object.keys(SECTIONS)) {
  const { rows, chart } = await SECTIONS[name](options)
  console.log(`\n## ${name}\n\n${await format(table(rows), { parser: 'markdown' })}`)
  if (options.write) await writeToManual(name, table(rows), chart)
}
