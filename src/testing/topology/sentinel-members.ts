import { replication } from '../../server/replication/index.js'
import { RunningSentinel } from '../../server/sentinel/index.js'
import type { Group } from '../../server/sentinel/protocol/group.js'
import {
  DEFAULT_TIMINGS,
  type GroupState,
  newSentinelState,
  type Timings,
} from '../../server/sentinel/protocol/state.js'
import type { Service } from '../../server/service.js'
import type { Directives } from '../engine-node.js'
import type { LocalNode } from './node.js'
import type { Site } from './site.js'

/** Redis's periods suit a `down-after` of this or more. */
const USUAL_DOWN_AFTER_MS = 2000
/** The timeouts are not among them: the stalls of a busy test get no shorter. */
const PERIODS = ['info-period', 'ping-period', 'ask-period', 'publish-period'] as const

export interface SentinelMember {
  readonly node: LocalNode
  /** `undefined` after SENTINEL REMOVE. */
  view(): Group | undefined
}

export const replicationOf = (node: LocalNode) => node.server.service(replication)!

/** Redis's periods, shortened in step with `downAfterMs`. */
export function timingsFor(downAfterMs: number): Timings {
  const scale = Math.min(1, downAfterMs / USUAL_DOWN_AFTER_MS)
  const timings = { ...DEFAULT_TIMINGS }
  for (const name of PERIODS) timings[name] = Math.ceil(timings[name] * scale)
  return { ...timings, 'tilt-period': Math.min(timings['tilt-period'], downAfterMs) }
}

/** A data node that restarts in the role that it had, as one with a config file does. */
export async function startDataNode(site: Site, config: Directives): Promise<LocalNode> {
  const started: { node?: LocalNode } = {}
  function directives(): Directives {
    const primary = started.node && replicationOf(started.node).primary
    return {
      masterauth: config.requirepass ?? '',
      ...config,
      ...(primary && { replicaof: [primary.host, primary.port] }),
    }
  }
  return (started.node = await site.start({ config: directives }))
}

/** A sentinel that restarts from the state that it saved last. */
export async function startSentinel(
  site: Site,
  group: GroupState,
  timings: Timings,
): Promise<SentinelMember> {
  let running: RunningSentinel | undefined
  const service: Service = {
    start(server) {
      const state = running?.saved ?? { ...newSentinelState(server.random.hex(40)), groups: [group] }
      running = new RunningSentinel(server, structuredClone(state))
      Object.assign(running.protocol.timings, timings)
      return running
    },
  }
  const node = await site.start({ config: () => ({}), services: [service] })
  return { node, view: () => running!.protocol.groups.get(group.name) }
}
