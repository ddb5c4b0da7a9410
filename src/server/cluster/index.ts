import { HoldfastError } from '../../base/errors.js'
import type { Settings } from '../../engine/settings/settings.js'
import { messageOf } from '../config/directive.js'
import { replication } from '../replication/index.js'
import type { ServiceHost, Service } from '../service.js'
import { addClusterCommands } from './commands/index.js'
import { ClusterNode } from './node.js'
import { parseView } from './nodes-text.js'
import { View } from './protocol/view.js'
import * as setting from './settings.js'
import { configuredStore, type StateStore } from './state-store.js'

export function clusterOn(storeFor: (settings: Settings) => StateStore): Service {
  return {
    settings: Object.values(setting),
    start(server) {
      const node = server.settings.get(setting.enabled)
        ? startNode(server, storeFor(server.settings))
        : undefined
      addClusterCommands(server.engine, node)
      return node ?? {}
    },
  }
}

/** Cluster mode. While it is off, this adds only the commands that say so: no check, timer, port or file. */
export const cluster = clusterOn(configuredStore)

function startNode(server: ServiceHost, store: StateStore): ClusterNode {
  const running = server.service(replication)!
  const saved = readView(store)
  // With a saved view the directive is only what CONFIG REWRITE noted down, and the view decides.
  if (saved === undefined && running.primary) {
    throw new HoldfastError(
      'MISCONFIGURED',
      'replicaof cannot be used with cluster-enabled: use CLUSTER REPLICATE',
    )
  }
  return new ClusterNode(server, running, saved ?? new View(server.random.hex(40)), store)
}

function readView(store: StateStore): View | undefined {
  try {
    const text = store.read()
    return text.trim() === '' ? undefined : parseView(text)
  } catch (error) {
    throw new HoldfastError('MISCONFIGURED', `Cannot read ${store.name}: ${messageOf(error)}`, {
      cause: error,
    })
  }
}
