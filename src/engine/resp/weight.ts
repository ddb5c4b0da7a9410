import { isArrayReply, type Reply } from './reply.js'

/** An argument's string and slot, and the most that a command builds for one: ZADD's entry and node. */
const ARGUMENT_BYTES = 160
/** What V8 takes for a queued command or an effect, beside its arguments. */
export const QUEUED_COMMAND_BYTES = 240
const ITEM_BYTES = 24
const OBJECT_BYTES = 64

/** The bytes count twice: as they arrived, and as a string. */
export const argumentWeight = (length: number) => ARGUMENT_BYTES + 2 * length

/** The most memory that reading and running a request takes. What it stores of its arguments is at most half. */
export function requestWeight(argv: readonly string[]): number {
  let weight = 0
  for (let at = 0; at < argv.length; at++) weight += argumentWeight(argv[at]!.length)
  return weight
}

/** The most memory that a reply takes before it is encoded, as if each of its strings were a copy. */
export function replyWeight(reply: Reply): number {
  if (typeof reply === 'string') return ITEM_BYTES + reply.length
  if (reply === null || typeof reply !== 'object') return ITEM_BYTES
  if (isArrayReply(reply)) return reply.reduce<number>((sum, item) => sum + replyWeight(item), OBJECT_BYTES)
  if ('items' in reply) return OBJECT_BYTES + replyWeight(reply.items)
  return OBJECT_BYTES + ('text' in reply ? reply.text.length : 0)
}
