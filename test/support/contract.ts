import { describe, test } from 'vitest'
import { chosenBackends, requireKnown } from './backends.js'
import { inVirtualTime } from './virtual-time.js'
import { createWorld } from './world.js'

const TIMEOUT_MS = 20_000
/** For starting and stopping servers, on top of the body's time. */
const OVERHEAD_MS = 40_000

/** Matches the EVAL or EVALSHA of a script. */
export const calls = (script) => (command) => command.sha === script.sha

async function runIn(backend, body, options) {
  const cleanups = []
  const errors = []
  const defer = (cleanup) => void cleanups.unshift(cleanup)
  try {
    await body(await createWorld(backend, { ...options, defer }))
  } catch (error) {
    errors.push(error)
  }
  for (const cleanup of cleanups) await (async () => cleanup())().catch((error) => errors.push(error))
  if (errors.length > 0) throw errors[0]
}

// vitest's own timeout would abandon the test without cleaning up, and leave its servers running.
function withDeadline(body, timeoutMs) {
  return (world) =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`Still waiting after ${timeoutMs} ms`)), timeoutMs)
      world.defer(() => clearTimeout(timer))
      Promise.resolve(body(world)).then(resolve, reject)
    })
}

// A rejection does not say which test it came from, so it fails each one that is running.
async function failingOnUnhandledRejection(run) {
  const reasons = []
  const record = (reason) => reasons.push(reason)
  process.setMaxListeners(process.getMaxListeners() + 1).on('unhandledRejection', record)
  try {
    await run()
    await new Promise(setImmediate)
  } finally {
    process.off('unhandledRejection', record).setMaxListeners(process.getMaxListeners() - 1)
  }
  if (reasons.length > 0) throw new Error(`Unhandled rejection: ${reasons[0]}`, { cause: reasons[0] })
}

function register({ name, options, body, backend, virtual }) {
  const { config, timeout = TIMEOUT_MS } = options
  // Fixed, so that a run is repeatable. Setting the variable tries other interleavings.
  const seed = process.env.HOLDFAST_SEED || name
  const worldOptions = { seed, config, exclusive: options.exclusive || config !== undefined }
  const runReal = () => runIn(backend, withDeadline(body, timeout), worldOptions)
  const runVirtual = () =>
    inVirtualTime((fakeClock) => runIn(backend, body, { ...worldOptions, fakeClock }), {
      realLimitMs: timeout,
    })
  test(`${name} [${backend.name}]`, { timeout: timeout + OVERHEAD_MS }, () =>
    failingOnUnhandledRejection(virtual ? runVirtual : runReal),
  )
}

let block

// Fake timers are global, so tests in virtual time run alone, and the others together. A `describe` is filled
// in only once its parent's body has ended: by then it sees every contract that the body declared.
function addToBlock(run) {
  if (block === undefined) {
    block = new Map()
    queueMicrotask(() => (block = undefined))
  }
  const { virtual } = run
  if (!block.has(virtual)) {
    const runs = []
    block.set(virtual, runs)
    describe(`in ${virtual ? 'virtual' : 'real'} time`, { concurrent: !virtual }, () =>
      runs.forEach(register),
    )
  }
  block.get(virtual).push(run)
}

/**
 * Declares a test that runs on every back end. `body` gets a world (see world.ts). Options:
 * - `virtual`: only on a single engine in virtual time, for long or exact waits.
 * - `realTime`: the body does real I/O, so the engine runs in real time too.
 * - `exclusive`: needs servers of its own. `config` gives their directives.
 * - `only`, `skip`: names of back ends, topologies or restricted users.
 * - `timeout`: in real milliseconds.
 */
export function contract(name, ...rest) {
  const [options, body] = rest.length === 1 ? [{}, ...rest] : rest
  for (const backend of chosenBackends()) {
    const isAmong = (names) =>
      requireKnown(names).some((each) =>
        [backend.name, backend.topology, backend.client?.username].includes(each),
      )
    const virtual = Boolean(backend.virtual) && !options.realTime
    if ((options.only && !isAmong(options.only)) || isAmong(options.skip ?? [])) continue
    if (!options.virtual || (virtual && backend.topology === 'single'))
      addToBlock({ name, options, body, backend, virtual })
  }
  if (block === undefined) test.skip(name)
}
