export type Protocol = 2 | 3

/** An error reply, thrown or returned. Its message starts with its code, such as `ERR`. */
export class ReplyError extends Error {
  readonly kind = 'error'
  /** Whether INFO errorstats has it, so that one passed up through EXEC or a script counts once. */
  isCounted = false

  constructor(message: string) {
    // An error reply is an ordinary answer, and a stack trace costs more than most commands.
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = 0
    super(message)
    Error.stackTraceLimit = stackTraceLimit
  }
}

export type TaggedReply =
  | ReplyError
  | { readonly kind: 'status'; readonly text: string }
  | { readonly kind: 'bignumber'; readonly text: string }
  | { readonly kind: 'verbatim'; readonly text: string; readonly format: string }
  | { readonly kind: 'double'; readonly value: number; readonly digits?: string }
  | { readonly kind: 'map'; readonly items: readonly Reply[] }
  | { readonly kind: 'set'; readonly items: readonly Reply[] }
  | { readonly kind: 'pairs'; readonly items: readonly Reply[] }
  | { readonly kind: 'push'; readonly items: readonly Reply[] }
  | { readonly kind: 'sequence'; readonly items: readonly Reply[] }
  | { readonly kind: 'attribute'; readonly items: readonly Reply[]; readonly reply: Reply }
  | { readonly kind: 'null-array' }
  | { readonly kind: 'none' }

/** What a command answers, in either protocol. A string is a bulk of latin1 bytes; a number is an integer. */
export type Reply = string | number | bigint | boolean | null | readonly Reply[] | TaggedReply

export const status = (text: string): Reply => ({ kind: 'status', text })
export const bigNumber = (text: string): Reply => ({ kind: 'bignumber', text })
export const verbatim = (text: string, format = 'txt'): Reply => ({ kind: 'verbatim', text, format })
export const double = (value: number): Reply => ({ kind: 'double', value })
/** Keys and values by turns. */
export const map = (items: readonly Reply[]): Reply => ({ kind: 'map', items })
export const set = (items: readonly Reply[]): Reply => ({ kind: 'set', items })
/** Firsts and seconds by turns: flat in RESP2, an array of pairs in RESP3. */
export const pairs = (items: readonly Reply[]): Reply => ({ kind: 'pairs', items })
export const push = (items: readonly Reply[]): Reply => ({ kind: 'push', items })
/** Several replies to one command, as SUBSCRIBE gives. */
export const sequence = (items: readonly Reply[]): Reply => ({ kind: 'sequence', items })
export const attribute = (items: readonly Reply[], reply: Reply): Reply => ({
  kind: 'attribute',
  items,
  reply,
})

export const OK = status('OK')
export const NULL_ARRAY: Reply = { kind: 'null-array' }
/** The answer comes later, or never. */
export const NO_REPLY: Reply = { kind: 'none' }

export function isArrayReply(reply: Reply): reply is readonly Reply[] {
  return Array.isArray(reply)
}

/** The parts of a reply that are pushes, such as the confirmations of SUBSCRIBE. */
export function pushesIn(reply: Reply): Reply[] {
  if (reply === null || typeof reply !== 'object' || isArrayReply(reply)) return []
  if (reply.kind === 'sequence') return reply.items.flatMap(pushesIn)
  return reply.kind === 'push' ? [reply] : []
}
