import type { Redis } from 'ioredis'
import { unavailable } from '../failures.js'
import type { Settings } from '../settings.js'
import { Connection, type Dial } from './connection.js'

/** Asks a server something on a connection of its own, which ends with the answer or after `timeout`. */
export function askOnce<T>(settings: Settings, dial: Dial, ask: (redis: Redis) => Promise<T>): Promise<T> {
  const { clock, timeoutMs } = settings
  let end: () => void
  return new Promise<T>((resolve, reject) => {
    const connection = new Connection(dial, reject)
    const timer = clock.setTimer(timeoutMs, () => reject(unavailable(`no reply within ${timeoutMs} ms`)))
    end = () => {
      timer.cancel()
      connection.destroy()
    }
    connection.redis
      .connect()
      .then(() => ask(connection.redis))
      .then(resolve, reject)
  }).finally(() => end())
}

/** The answers of those that answered. */
export async function answersOf<T>(questions: Promise<T>[]): Promise<T[]> {
  const outcomes = await Promise.allSettled(questions)
  return outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []))
}
