import type { Address } from '../../network/network.js'

/** Redis's periods in milliseconds, by the names that SENTINEL DEBUG changes them under. */
export const DEFAULT_TIMINGS = {
  'info-period': 10_000,
  'ping-period': 1000,
  'ask-period': 1000,
  'publish-period': 2000,
  'default-down-after': 30_000,
  'default-failover-timeout': 180_000,
  'tilt-trigger': 2000,
  'tilt-period': 30_000,
  'slave-reconf-timeout': 10_000,
  'min-link-reconnect-period': 15_000,
  'election-timeout': 10_000,
}

export type Timings = typeof DEFAULT_TIMINGS

export interface GroupOptions {
  quorum: number
  downAfterMs: number
  failoverTimeoutMs: number
  parallelSyncs: number
  /** How long a restarted primary may take to load before it counts as down; 0 for any time. */
  rebootDownAfterMs: number
  user: string
  password: string
  /** What the nodes call a command, by its usual name in upper case. */
  renamed: Map<string, string>
}

export interface SentinelOptions {
  resolveHostnames: boolean
  announceHostnames: boolean
  announceIp: string
  announcePort: number
  /** What to log in to other sentinels with. */
  user: string
  password: string
}

export interface GroupState {
  name: string
  primary: Address
  options: GroupOptions
  /** The epoch of the failover that chose this primary. The highest wins everywhere. */
  configEpoch: number
  /** The last epoch in which this sentinel voted. */
  leaderEpoch: number
  replicas: Address[]
  peers: { id: string; address: Address }[]
}

/** What a sentinel keeps across a restart. */
export interface SentinelState {
  id: string
  epoch: number
  options: SentinelOptions
  groups: GroupState[]
}

export function newSentinelState(id: string): SentinelState {
  const options = {
    resolveHostnames: false,
    announceHostnames: false,
    announceIp: '',
    announcePort: 0,
    user: '',
    password: '',
  }
  return { id, epoch: 0, options, groups: [] }
}

export function newGroupState(
  name: string,
  primary: Address,
  quorum: number,
  timings: Timings = DEFAULT_TIMINGS,
): GroupState {
  const options = {
    quorum,
    downAfterMs: timings['default-down-after'],
    failoverTimeoutMs: timings['default-failover-timeout'],
    parallelSyncs: 1,
    rebootDownAfterMs: 0,
    user: '',
    password: '',
    renamed: new Map<string, string>(),
  }
  return { name, primary, options, configEpoch: 0, leaderEpoch: 0, replicas: [], peers: [] }
}

/** The highest epoch taken from another sentinel, which leaves room to count on exactly. */
export const LAST_EPOCH = 2 ** 52

export function parseCount(text: string | undefined): number | undefined {
  return text !== undefined && /^\d+$/.test(text) && Number.isSafeInteger(Number(text))
    ? Number(text)
    : undefined
}

export function parsePort(text: string | undefined): number | undefined {
  const port = parseCount(text)
  return port && port <= 65_535 ? port : undefined
}
