import { Command, type Redis } from 'ioredis'
import type { Argument } from '../script.js'

const AS_TEXT = { replyEncoding: 'utf8' } as const

/**
 * As `redis.call`, for a command whose reply ioredis reads without its words. A batch has many, and a `Command` would
 * copy them slowly and then keep them until a full garbage collection. So it gets them only while it is written, which
 * is at once, since there is no offline queue. The caller gives up the array.
 */
export function issue(redis: Redis, name: string, words: Argument[]): Promise<unknown> {
  for (let index = 0; index < words.length; index++) {
    const word = words[index]
    // Only the constructor of a Command prepares it for Buffers.
    if (typeof word === 'object') return redis.call(name, words)
    if (typeof word === 'number') words[index] = `${word}`
  }
  const command = new Command(name, [], AS_TEXT)
  command.args = words
  const reply = redis.sendCommand(command) as Promise<unknown>
  command.args = []
  return reply
}
