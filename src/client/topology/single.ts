import type { Dial } from '../connection/connection.js'
import { withServerName, type ServerOrigin } from '../origin.js'
import type { Request } from '../script.js'
import { demoted } from './handshake.js'
import { Primary, type Confirm } from './primary.js'
import { Sentinels } from './sentinel.js'
import type { Topology, TopologyDeps } from './topology.js'

/** One primary: at a fixed address, or wherever its sentinels say. */
export class SingleTopology implements Topology {
  readonly isCluster = false
  readonly dialAny: Dial
  private readonly primary: Primary
  private readonly sentinels: Sentinels | undefined

  constructor({ settings, keys, onHandshake }: TopologyDeps, origin: ServerOrigin) {
    if (origin.kind === 'sentinel') {
      this.sentinels = new Sentinels(settings, origin, (promoted) =>
        this.primary.reset(demoted(), ({ address }) => address !== promoted),
      )
    }
    this.dialAny =
      this.sentinels?.dialPrimary ??
      (async (overrides) => {
        const template = await origin.template()
        return template.duplicate({ ...overrides, ...withServerName(template.options) })
      })
    this.primary = new Primary(settings, {
      name: origin.name,
      dial: this.dialAny,
      probe: { keys: [keys.of('probe', '{a}'), keys.of('probe', '{b}')], channel: keys.of('probe', '') },
      epoch: { key: () => keys.of('epoch', '') },
      observers: this.sentinels,
      onHandshake,
    })
  }

  query(request: Request): Promise<unknown> {
    return this.primary.query(request).catch(this.explain)
  }

  write(request: Request, confirm: Confirm): Promise<unknown> {
    return this.primary.write(request, confirm).catch(this.explain)
  }

  primaryOf(): Primary {
    return this.primary
  }

  primaries(): Promise<Primary[]> {
    return Promise.resolve([this.primary])
  }

  close(): void {
    this.primary.close()
    this.sentinels?.close()
  }

  private readonly explain = (cause: unknown): never => {
    throw this.primary.explain(cause)
  }
}
