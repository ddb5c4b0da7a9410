import { eachOf, integer, list } from '../../client/replies.js'
import { defineScript } from '../../client/script.js'
import type { Readings } from './decision.js'
import applyLua from './lua/apply.lua'
import { Bucket } from './meter.js'
import type { Operation } from './operation.js'

/** No list of readings has this length. */
const BUCKET_FIELDS = 3

const integers = list(integer)
const replies = eachOf((reply) => (Array.isArray(reply) ? integers(reply) : integer(reply)))

export const applyOperations = defineScript(applyLua, replies, { takesManyKeys: true, isUrgent: true })

/** A take under one token bucket may be answered with the state of that, which costs Redis less than the readings. */
export function readingsOf({ counted, cost }: Operation, reply: Readings | number): Readings {
  const isDebt = typeof reply === 'number'
  if (!isDebt && reply.length !== BUCKET_FIELDS) return reply
  const rule = counted[0]!
  const bucket = new Bucket(rule, 0)
  bucket.used = isDebt ? Math.ceil(Math.abs(reply) / bucket.per) : reply[0]!
  bucket.credit = isDebt ? bucket.used * bucket.per - Math.abs(reply) : reply[1]!
  const hasPassed = (isDebt ? reply : reply[2]!) > 0
  const msFor = (tokens: number) => Math.ceil(bucket.freedAt(tokens) / 1000)
  const remaining = rule.capacity - bucket.used
  return [remaining, hasPassed ? 0 : msFor(cost - remaining), msFor(1), msFor(bucket.used)]
}

/** Replied in place of an operation's readings. */
export const FOREIGN = -1
export const OFF_CALENDAR = -2

/** The tickets of a wait that was refused. Any other is the serial number of its charge, which may be as low as 1. */
export const NO_TICKET = 0
export const CLAIM_TICKET = -1
