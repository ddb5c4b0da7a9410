import { RECORD } from '../../../src/patterns/once/records.js'

export const KEEP = { keep: '1h' }
export const told = ({ mayHaveRun }) => mayHaveRun
export const fail = () => Promise.reject(new Error('declined'))

/** Matches `'read'`, `'begin'` or `'finish'`. */
export const step = (name) => (command) =>
  command.sha === RECORD.sha && command.args.map(String).includes(name)

/** On a Redis that is declared durable, unless a test says otherwise: a new server is then taken to be new. */
export async function connect(world, options) {
  const app = world.connectNow({ durable: true, ...options })
  const warnings = []
  app.on('outage', () => {})
  app.on('warning', ({ code }) => warnings.push(code))
  await world.until(() =>
    app.ready().then(
      () => true,
      () => false,
    ),
  )
  return Object.assign(app, { warnings })
}

/** Starts an attempt, and resolves once its work runs. `complete` makes that return. */
export function start(app, key, options = KEEP) {
  return new Promise((resolve, reject) => {
    const work = (context) => new Promise((complete) => resolve({ ...context, complete, result }))
    const result = app.once(key, work, options)
    result.catch(reject)
  })
}

/** Completes an attempt, and kills its process before that releases the lock. */
export async function dieAfterRecording(app, attempt, value) {
  const reply = app.faults.holdNextReply(step('finish'))
  attempt.complete(value)
  await reply.reached
  app.kill()
}
