import { eachOf, integer, list } from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import type { Readings } from './decision.js'
import applyLua from './lua/apply.lua'
import { refillTime } from './meter.js'
import type { Operation } from './operation.js'

const integers = list(integer)
const replies = eachOf((reply) => (Array.isArray(reply) ? integers(reply) : integer(reply)))

export const applyOperations = defineScript(applyLua, replies, { takesManyKeys: true, isUrgent: true })

/** A take under one token bucket may be answered with its debt, which costs Redis less than the readings. */
export function readingsOf({ counted, cost }: Operation, reply: Readings | number): Readings {
  if (typeof reply !== 'number') return reply
  const { perMs, limit, capacity } = counted[0]!
  const per = perMs * 1000
  const debt = Math.abs(reply)
  const used = Math.ceil(debt / per)
  const msFor = (tokens: number) => Math.ceil(refillTime(tokens, used * per - debt, limit, per) / 1000)
  return [capacity - used, reply > 0 ? 0 : msFor(used + cost - capacity), msFor(1), msFor(used)]
}

/** Replied in place of an operation's readings. */
export const FOREIGN = -1
export const OFF_CALENDAR = -2

/** The tickets of a wait that was refused. Any other is the serial number of its charge, which may be as low as 1. */
export const NO_TICKET = 0
export const CLAIM_TICKET = -1
