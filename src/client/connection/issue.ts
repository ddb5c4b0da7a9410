import { Command, type Redis } from 'ioredis'
import type { Argument } from '../script.js'

const AS_TEXT = { replyEncoding: 'utf8' } as const

/**
 * As `redis.call`, for a command whose reply ioredis reads without its words. A batch has many, and a `Command` would
 * copy them slowly and then keep them until a full garbage collection. So it gets them only while it is written, which
 * is at once, since there is no offline queue.
 */
export function issue(redis: Redis, name: string, words: Argument[]): Promise<unknown> {
  // Only the constructor of a Command prepares it for Buffers.
  if (words.some((word) => typeof word === 'object')) return redis.call(name, words)
  const command = new Command(name, [], AS_TEXT)
  command.args = words.map(String)
  const reply = redis.sendCommand(command) as Promise<unknown>
  command.args = []
  return reply
}
