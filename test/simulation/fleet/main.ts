// npm run simulate -- [--seeds COUNT] [--from FIRST], or -- --replay SEED to print all that happened in one.
// With --only PATTERN,…, a run keeps to those patterns.
import { parseArgs } from 'node:util'
import { PATTERNS, simulate } from './simulate.js'

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '300' },
    from: { type: 'string', default: '1' },
    replay: { type: 'string' },
    only: { type: 'string' },
  },
})

function refuse(name, takes) {
  console.error(`--${name} takes ${takes}, not "${values[name]}"`)
  process.exit(2)
}

const wholeNumber = (name) =>
  /^[1-9]\d*$/.test(values[name]) ? Number(values[name]) : refuse(name, 'a whole number above zero')

if (values.only !== undefined && !values.only.split(',').every((name) => PATTERNS.includes(name)))
  refuse('only', `some of ${PATTERNS.join(', ')}`)
const [among, onlyFlag] = values.only ? [values.only.split(','), ` --only ${values.only}`] : [PATTERNS, '']

async function replay(seed) {
  const { history, faults, digest, violations } = await simulate(seed, among)
  const timeOf = (event) => event.at ?? event.startedAt ?? event.from ?? event.bindsFrom ?? Number.MAX_VALUE
  const events = Object.entries({ ...history, faults })
    .flatMap(([kind, records]) => records.map((record) => ({ kind, record })))
    .sort((one, other) => timeOf(one.record) - timeOf(other.record))
  const brief = (key, value) => (key === 'mayFail' ? undefined : value)
  for (const { kind, record } of events) console.log(kind.padEnd(10), JSON.stringify(record, brief))
  console.log([...violations, `Seed ${seed}: ${violations.length} violations, digest ${digest}`].join('\n'))
  return violations.length
}

async function sweep(first, count) {
  const totals = { calls: 0, faults: 0, reads: 0, holds: 0, admissions: 0 }
  let failed = 0
  for (let seed = first; seed < first + count; seed++) {
    const { history, faults, violations } = await simulate(seed, among)
    for (const kind of Object.keys(totals)) totals[kind] += { ...history, faults }[kind].length
    if (violations.length === 0) continue
    failed++
    console.log(`Seed ${seed}: ${violations[0]}\n  npm run simulate -- --replay ${seed}${onlyFlag}`)
  }
  const checked = Object.entries(totals).map(([kind, total]) => `${total} ${kind}`)
  console.log(`${failed} of ${count} seeds failed (${checked.join(', ')})`)
  return failed
}

const failures = await (values.replay === undefined
  ? sweep(wholeNumber('from'), wholeNumber('seeds'))
  : replay(wholeNumber('replay')))
process.exitCode = failures > 0 ? 1 : 0
