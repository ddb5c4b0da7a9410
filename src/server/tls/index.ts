import { HoldfastError } from '../../base/errors.js'
import type { Engine } from '../../engine/engine.js'
import { SettingError } from '../../engine/settings/setting.js'
import { enabled as clusterEnabled } from '../cluster/settings.js'
import { toBytes } from '../config/directive.js'
import type { Network } from '../network/network.js'
import { tlsCluster, tlsPort, tlsReplication, tlsSettings } from './settings.js'
import { TlsTransport } from './transport.js'

/** Chooses between TCP and TLS by the settings. As in Redis, no file is read until something is to speak TLS. */
export class Tls {
  private transport: TlsTransport | undefined

  /** Throws if the directives cannot be honoured. */
  constructor(
    private readonly engine: Engine,
    private readonly tcp: Network,
  ) {
    const { settings } = engine
    misconfiguredUnless(() => this.prepare()?.())
    const wasCluster = settings.get(tlsCluster)
    settings.vet(
      tlsSettings.filter(({ immutable }) => !immutable),
      () => {
        try {
          if (settings.get(clusterEnabled) && settings.get(tlsCluster) !== wasCluster)
            throw new SettingError('a cluster node takes tls-cluster only at its start')
          return this.prepare()
        } catch (error) {
          if (!(error instanceof SettingError)) throw error
          throw new SettingError(`Unable to update TLS configuration: ${toBytes(error.message)}`)
        }
      },
    )
  }

  /** Throws if the directives cannot be honoured. */
  forClients(): Network {
    return (this.transport ??= misconfiguredUnless(() => new TlsTransport(this.engine, this.tcp))).forClients
  }

  get forReplication(): Network {
    return this.engine.settings.get(tlsReplication) ? this.transport!.forNodes : this.tcp
  }

  get forCluster(): Network {
    return this.engine.settings.get(tlsCluster) ? this.transport!.forNodes : this.tcp
  }

  /** To be called when a client has connected. */
  makeRoom(): void {
    this.transport?.makeRoom()
  }

  close(): void {
    this.transport?.close()
  }

  /** Tries the settings, and gives the function that puts them to use. */
  private prepare(): (() => void) | undefined {
    const { settings } = this.engine
    if (settings.get(clusterEnabled) && settings.get(tlsCluster) !== settings.get(tlsReplication)) {
      throw new SettingError(
        'a cluster node announces one port, so tls-cluster and tls-replication must agree',
      )
    }
    if (this.transport) return this.transport.reload()
    if (!settings.get(tlsPort) && !settings.get(tlsReplication) && !settings.get(tlsCluster)) return undefined
    const transport = new TlsTransport(this.engine, this.tcp)
    return () => void (this.transport = transport)
  }
}

function misconfiguredUnless<T>(work: () => T): T {
  try {
    return work()
  } catch (error) {
    if (!(error instanceof SettingError)) throw error
    throw new HoldfastError('MISCONFIGURED', `Cannot set up TLS: ${error.message}`)
  }
}
