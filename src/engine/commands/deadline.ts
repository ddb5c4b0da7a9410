import type { Context } from '../dispatch/context.js'
import { notInteger } from '../errors.js'
import { isInt64, parseInteger } from '../numbers/integers.js'
import { ReplyError } from '../resp/reply.js'

export type TimeUnit = 'EX' | 'PX' | 'EXAT' | 'PXAT'

/** The largest double that is a 64-bit integer. Deadlines are doubles, so they are exact up to the year 287,396. */
const LATEST_DEADLINE = 2 ** 63 - 1024

export const invalidExpiry = (command: string) =>
  new ReplyError(`ERR invalid expire time in '${command}' command`)

/** A time as a command gives it, as milliseconds since the Unix epoch. */
export function parseDeadline(text: string, unit: TimeUnit, now: number, command: string): number {
  const time = parseInteger(text)
  if (time === undefined) throw notInteger()
  const factor = unit === 'EX' || unit === 'EXAT' ? 1000 : 1
  const base = unit === 'EX' || unit === 'PX' ? now : 0
  const deadline = time * factor + base
  if (Number.isSafeInteger(deadline)) return deadline
  const milliseconds = BigInt(text) * BigInt(factor)
  if (!isInt64(milliseconds) || !isInt64(milliseconds + BigInt(base))) throw invalidExpiry(command)
  return Math.min(Math.max(deadline, -LATEST_DEADLINE), LATEST_DEADLINE)
}

/** Gives an existing key a deadline, or deletes it if that has passed. */
export function applyDeadline(
  { db, isPropagating, propagateAs }: Context,
  key: string,
  deadline: number,
  conditions: readonly string[] = [],
): void {
  if (db.isPast(deadline)) {
    db.delete(key)
    propagateAs('DEL', key)
  } else {
    db.expire(key, deadline)
    if (isPropagating) propagateAs('PEXPIREAT', key, String(deadline), ...conditions)
  }
}
