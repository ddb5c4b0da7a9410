import type { Redis } from 'ioredis'
import type { Dial } from '../connection/connection.js'
import type { Request } from '../script.js'
import type { Settings } from '../settings.js'
import { Primary, type Confirm, type PrimaryOptions } from './primary.js'
import { SentinelWitnesses, sentinelOverrides } from './sentinel.js'
import type { Topology } from './topology.js'

/** One primary: at a fixed address, or wherever its sentinels say. */
export class SingleTopology implements Topology {
  readonly isSharded = false
  readonly dialAny: Dial
  private readonly primary: Primary

  constructor(settings: Settings, template: Redis) {
    const { sentinels, name, path, host, port } = template.options
    const extras = sentinels ? sentinelOverrides(settings) : {}
    this.dialAny = (overrides) => template.duplicate({ ...overrides, ...extras })

    const options: PrimaryOptions = { name: path ?? `${host}:${port}`, dial: this.dialAny }
    if (sentinels) {
      options.name = name!
      options.witnesses = new SentinelWitnesses(settings, template, () => this.primary.facts?.info)
    }
    this.primary = new Primary(settings, options)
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
  }

  private readonly explain = (cause: unknown): never => {
    throw this.primary.explain(cause)
  }
}
