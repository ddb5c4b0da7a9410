import { wait } from '../../base/wait.js'
import { classify, unavailable } from '../failures.js'
import type { Settings } from '../settings.js'
import { Connection, type Dial } from './connection.js'

/**
 * Asks a server something on a connection of its own, which ends with the answer, the signal or `timeout`. A question that
 * is part of a dial has `connectTimeout`, and leaves it to the calls that wait to keep the process alive.
 */
export async function askOnce<T>(
  settings: Settings,
  dial: Dial,
  signal: AbortSignal,
  ask: (connection: Connection) => Promise<T>,
  { isPartOfDial = false } = {},
): Promise<T> {
  const { clock, turn } = settings
  const timeoutMs = isPartOfDial ? settings.connectTimeoutMs : settings.timeoutMs
  const outcome = await wait<{ answer: T } | { error: unknown }>(
    clock,
    timeoutMs,
    [signal],
    (resume) => {
      const fail = (error: unknown) => resume({ error })
      const connection = new Connection(turn, { ended: fail })
      connection
        .open(dial)
        .then(() => ask(connection))
        .then((answer) => resume({ answer }), fail)
      return () => connection.destroy()
    },
    { keepAlive: !isPartOfDial },
  )
  if (outcome === undefined) throw unavailable(`no reply within ${timeoutMs} ms`)
  if ('error' in outcome) throw classify(outcome.error)
  return outcome.answer
}

/** The answers of those that answered. */
export async function answersOf<T>(questions: Promise<T>[]): Promise<T[]> {
  const outcomes = await Promise.allSettled(questions)
  return outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []))
}
