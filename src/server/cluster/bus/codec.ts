import { SLOT_COUNT } from '../../../base/key-slot.js'
import { ProtocolError } from '../../../engine/resp/request-parser.js'
import type { Body, Message } from '../protocol/messages.js'
import { MOST_MEMBERS } from '../protocol/roster.js'

/** Room for a thousand nodes, and for two claims to every second slot. */
const LONGEST_MESSAGE = 512 * 1024

type Check = (value: unknown) => boolean

const text = (pattern: RegExp) => (value: unknown) => typeof value === 'string' && pattern.test(value)
const upTo = (most: number) => (value: unknown) =>
  Number.isInteger(value) && Number(value) >= 0 && Number(value) <= most
const flag = (value: unknown) => typeof value === 'boolean'
const listOf = (check: Check) => (value: unknown) =>
  Array.isArray(value) && value.length <= MOST_MEMBERS && value.every(check)

function shape(fields: Record<string, Check>): Check {
  const checks = Object.entries(fields)
  return (value) =>
    typeof value === 'object' &&
    value !== null &&
    checks.every(([name, check]) => check(Reflect.get(value, name)))
}

/** Ascending and apart, so that a claim is never more work than there are slots. */
function ranges(value: unknown): boolean {
  let previous = -1
  const isNext = (range: unknown) => {
    if (!Array.isArray(range) || range.length !== 2 || !range.every(slot)) return false
    const [first, last] = range as [number, number]
    if (first <= previous || last < first) return false
    previous = last
    return true
  }
  return Array.isArray(value) && value.every(isNext)
}

// These go into CLUSTER NODES and the state file, where a space or a line break would end them.
export const NODE_ID = /^[\da-f]{40}$/
export const HOST = /^[\w.:%-]{0,255}$/

const id = text(NODE_ID)
const host = text(HOST)
const token = text(/^[\da-f]{16}$/)
const slot = upTo(SLOT_COUNT - 1)
const count = upTo(Number.MAX_SAFE_INTEGER)
// Well within the 15 digits that the state file has for one.
const epoch = upTo(5e14)
const at = Number.isFinite
const claim = shape({ id, epoch, slots: ranges })
const contact = { id, host, port: upTo(65_535), busPort: upTo(65_535) }

const header = shape({
  ...contact,
  hostname: host,
  primaryId: (value) => value === undefined || id(value),
  epoch,
  currentEpoch: epoch,
  offset: count,
  refusesFailover: flag,
  claim,
  unreachable: listOf(id),
  reachable: listOf(shape(contact)),
})

const BODIES = new Map<unknown, Check>(
  Object.entries({
    meet: shape({ token }),
    welcome: shape({ token }),
    ping: shape({ at }),
    pong: shape({ at, vouches: flag }),
    update: shape({ claim }),
    fail: shape({ id }),
    'ask-vote': shape({ epoch, isManual: flag }),
    vote: shape({ epoch }),
    'ask-pause': shape({ at }),
    paused: shape({ at }),
  } satisfies Record<Body['type'], Check>),
)

const isMessage = shape({
  from: header,
  body: (body) => BODIES.get((body as Body | null)?.type)?.(body) ?? false,
})

/** Reads a message's JSON. Throws unless every field is there and in range. */
export function decodeMessage(json: string): Message {
  if (json.length > LONGEST_MESSAGE) throw new ProtocolError('a message is too long')
  const message: unknown = JSON.parse(json)
  if (!isMessage(message)) throw new ProtocolError('a message is malformed')
  return message as Message
}
