import type { Reply } from './wire.js'
import { show } from './wire.js'

type Normalise = (reply: Reply) => Reply

export interface Command {
  args: string[]
  /** Applied to both replies before they are compared. */
  normalise?: Normalise
  /** How far two integer replies may be apart. */
  tolerance?: number
}

/** `'SET key value'` (split at spaces), `['SET', 'key', 'a value']`, or what a wrapper below gives. */
export type CommandLike = string | unknown[] | Command

const mapItems = (reply, change) =>
  Array.isArray(reply.value) ? { ...reply, value: change(reply.value) } : reply

const sortGroups = (size) => (reply) =>
  mapItems(reply, (items) =>
    Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size))
      .sort((a, b) => (show(a[0]) < show(b[0]) ? -1 : 1))
      .flat(),
  )

function hideValues(reply) {
  if (reply.type === '-' || reply.value === null) return reply
  return { ...reply, value: Array.isArray(reply.value) ? reply.value.map(hideValues) : '?' }
}

// Redis walks a hash table for these, and seeds its hash function anew at each start.
const UNSPECIFIED_ORDER = {
  KEYS: 1,
  SMEMBERS: 1,
  SINTER: 1,
  SUNION: 1,
  SDIFF: 1,
  HKEYS: 1,
  HVALS: 1,
  HGETALL: 2,
}
const UNSPECIFIED_VALUE = new Set(['RANDOMKEY', 'SPOP', 'SRANDMEMBER', 'HRANDFIELD', 'ZRANDMEMBER', 'TIME'])
// The two servers run a command at different moments, which on a loaded machine can be seconds apart.
const TOLERANCE = { TTL: 5, PTTL: 5000 }

const toText = (arg) => (Buffer.isBuffer(arg) ? arg.toString('latin1') : String(arg))

export function toCommand(command: CommandLike): Command {
  if (typeof command !== 'string' && !Array.isArray(command)) return command
  const args = typeof command === 'string' ? command.split(' ') : command.flat(Infinity).map(toText)
  const name = args[0].toUpperCase()
  if (name in UNSPECIFIED_ORDER) return { args, normalise: sortGroups(UNSPECIFIED_ORDER[name]) }
  if (UNSPECIFIED_VALUE.has(name)) return { args, normalise: hideValues }
  return { args, tolerance: TOLERANCE[name] }
}

/** Compares what `normalise` makes of each reply. */
export const normalised = (command: CommandLike, normalise?: Normalise): Command => ({
  args: toCommand(command).args,
  normalise,
})

/** Compares byte for byte, even where the rig would normalise: `exact('HGETALL small')`. */
export const exact = (command: CommandLike) => normalised(command)

/** Compares the reply's items in any order, `groupSize` at a time. */
export const anyOrder = (command: CommandLike, groupSize = 1) => normalised(command, sortGroups(groupSize))

/** Compares types, lengths, nulls and errors, but no other values. */
export const shapeOnly = (command: CommandLike) => normalised(command, hideValues)

/** Lets two positive integer replies differ by `tolerance`. */
export const near = (command: CommandLike, tolerance: number): Command => ({ ...exact(command), tolerance })

/** Both replies as text, with what is unspecified taken out. `queued` are the commands that an EXEC runs. */
export function comparable(command: Command, engine: Reply, redis: Reply, queued: Command[] = []) {
  const isResultOfQueued = (reply) => Array.isArray(reply.value) && reply.value.length === queued.length
  if (queued.length > 0 && isResultOfQueued(engine) && isResultOfQueued(redis)) {
    const results = queued.map((each, i) => comparable(each, engine.value[i], redis.value[i]))
    const join = (reply, side) => `${reply.type}[${results.map((result) => result[side]).join(', ')}]`
    return { engine: join(engine, 'engine'), redis: join(redis, 'redis') }
  }
  const { normalise = (reply) => reply, tolerance } = command
  const isNear =
    [engine, redis].every((reply) => reply.type === ':' && Number(reply.value) > 0) &&
    Math.abs(Number(engine.value) - Number(redis.value)) <= tolerance
  const apply = (reply) => show(reply.type === '+' && reply.value === 'QUEUED' ? reply : normalise(reply))
  return { engine: apply(isNear ? redis : engine), redis: apply(redis) }
}

/** The command as it would be written in a test. */
export function spell({ args }: Command) {
  return JSON.stringify(args.every((arg) => /^[!-~]+$/.test(arg)) ? args.join(' ') : args)
}
