import { wait } from '../../base/wait.js'
import { classify, unavailable } from '../failures.js'
import type { Settings } from '../settings.js'
import { Connection, type Dial } from './connection.js'

/** Asks a server something on a connection of its own, which ends with the answer, the signal or `timeout`. */
export async function askOnce<T>(
  settings: Settings,
  dial: Dial,
  signal: AbortSignal,
  ask: (connection: Connection) => Promise<T>,
): Promise<T> {
  const { clock, turn, timeoutMs } = settings
  const outcome = await wait<{ answer: T } | { error: unknown }>(clock, timeoutMs, [signal], (resume) => {
    const fail = (error: unknown) => resume({ error })
    const connection = new Connection(turn, { ended: fail })
    connection
      .open(dial)
      .then(() => ask(connection))
      .then((answer) => resume({ answer }), fail)
    return () => connection.destroy()
  })
  if (outcome === undefined) throw unavailable(`no reply within ${timeoutMs} ms`)
  if ('error' in outcome) throw classify(outcome.error)
  return outcome.answer
}

/** The answers of those that answered. */
export async function answersOf<T>(questions: Promise<T>[]): Promise<T[]> {
  const outcomes = await Promise.allSettled(questions)
  return outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []))
}
