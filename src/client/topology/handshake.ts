import { parseInfo, type InfoFields } from '../../base/info-text.js'
import type { Connection } from '../connection/connection.js'
import { classify, isErrorReply, misconfigured, unavailable } from '../failures.js'
import { integer, text, tuple } from '../replies.js'
import { defineCommand, defineScript } from '../script.js'
import type { Settings } from '../settings.js'
import probeLua from './probe.lua'
import { replicationOf, type Replication } from './replication.js'

/** What a server said of itself, and what it allows, when a connection was opened. */
export interface ServerFacts {
  /** Empty where INFO is refused. */
  readonly info: InfoFields
  /** When it said so, on the monotonic clock. */
  readonly at: number
  /** Changes with each start of the server. Empty if it does not say. */
  readonly runId: string
  readonly canWait: boolean
  readonly canPublish: boolean
  readonly scriptsSpanSlots: boolean
}

/** Names under the instance's prefix that are never used for anything else. */
export interface ProbeNames {
  /** Two keys in different slots, or none on a cluster. */
  readonly keys: readonly string[]
  readonly channel: string
}

export const INFO = defineCommand('info', (reply) => parseInfo(text(reply)), { isUrgent: true })
export const WAIT = defineCommand('wait', integer, { isUrgent: true })
export const PROBE = defineScript(probeLua, tuple(text, text, text))

/** INFO counts uptime as a difference of whole seconds, which can be nearly one too many. */
const UPTIME_ROUNDING_MS = 1000
const OLDEST_VERSION = '6.2'
const NO_INFO: InfoFields = new Map()

/** The least that the server had been up at a point on the monotonic clock. */
export function uptimeMs(facts: ServerFacts, at: number): number {
  const reportedMs = Number(facts.info.get('uptime_in_seconds') ?? 0) * 1000
  return Math.max(0, reportedMs - UPTIME_ROUNDING_MS) + (at - facts.at)
}

export const demoted = () => unavailable('the server is a replica, not the primary')

/** The replies with which a server that has become a replica refuses a write or a WAIT. */
export const saysDemoted = (error: Error) =>
  /\b(READONLY|UNBLOCKED)\b|with (replica|slave) instances/.test(error.message)

function rethrowUnlessReply(error: unknown): Error {
  if (isErrorReply(error)) return error
  throw error
}

async function tryInfo(connection: Connection): Promise<InfoFields> {
  try {
    return await connection.call(INFO)
  } catch (error) {
    if (isErrorReply(error) && classify(error).code === 'MISCONFIGURED') return NO_INFO
    throw error
  }
}

/** Waits for no replica, so it returns at once. */
async function tryWait(connection: Connection): Promise<boolean> {
  const refusal = await connection.call(WAIT, [], [0, 1]).then(() => undefined, rethrowUnlessReply)
  if (refusal && saysDemoted(refusal)) throw demoted()
  return refusal === undefined
}

async function tryScripts(connection: Connection, { keys, channel }: ProbeNames) {
  const spanning = await connection.call(PROBE, keys, [channel]).catch(rethrowUnlessReply)
  const isRefused = spanning instanceof Error
  const errors = isRefused ? await connection.call(PROBE, keys.slice(0, 1), [channel]) : spanning
  const [timeError, setError, publishError] = errors
  return { timeError, setError, publishError, scriptsSpanSlots: !isRefused && keys.length > 1 }
}

/** Finds what the server is and allows. Rejects with `MISCONFIGURED`, and the remedy, if Holdfast cannot work there. */
export async function handshake(
  settings: Settings,
  connection: Connection,
  names: ProbeNames,
): Promise<ServerFacts> {
  const [info, canWait, { timeError, setError, publishError, scriptsSpanSlots }] = await Promise.all([
    tryInfo(connection),
    tryWait(connection),
    tryScripts(connection, names),
  ])
  if (replicationOf(info).isReplica) throw demoted()

  const version = info.get('redis_version')
  const isOlder = version !== undefined && version.localeCompare(OLDEST_VERSION, 'en', { numeric: true }) < 0
  if (isOlder || setError.includes('syntax error')) {
    const age = isOlder ? `it is version ${version}` : 'its SET has no GET option'
    throw misconfigured(`${age}. Holdfast needs Redis ${OLDEST_VERSION} or later, or Valkey`)
  }
  if (timeError !== '') {
    throw misconfigured(`scripts may not call TIME (${timeError}). Allow it, or use a server that does`)
  }
  const runId = info.get('run_id') ?? ''
  if (runId === '' && !settings.isDurable) {
    const lack = info === NO_INFO ? 'INFO is refused' : 'its INFO has no run_id'
    const remedy = 'Allow INFO, or set durable: true if the server never loses a write that it acknowledged'
    throw misconfigured(`${lack}, so a restart would go unnoticed. ${remedy}`)
  }
  if (!canWait && settings.replicas) {
    throw misconfigured(
      `WAIT is refused, which replicas: ${settings.replicas} needs. Allow it, or leave the option out`,
    )
  }
  return {
    info,
    at: settings.clock.monotonic(),
    runId,
    canWait,
    canPublish: publishError === '',
    scriptsSpanSlots,
  }
}

/** The server's present role and replicas, as far as it tells them. */
export async function readReplication(connection: Connection, facts: ServerFacts): Promise<Replication> {
  if (facts.info.has('role')) return replicationOf(await connection.call(INFO, [], ['replication']))
  await tryWait(connection)
  return replicationOf(NO_INFO)
}
