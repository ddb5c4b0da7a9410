import type { Dial } from '../connection/connection.js'
import type { KeyLayout } from '../keys.js'
import type { Request } from '../script.js'
import type { Settings } from '../settings.js'
import type { ServerFacts } from './handshake.js'
import type { Confirm, Primary } from './primary.js'

export interface TopologyDeps {
  readonly settings: Settings
  readonly keys: KeyLayout
  readonly onHandshake: (facts: ServerFacts) => void
}

/** Finds the primary for a request's first key. It dials at first use, and rejects only with HoldfastErrors. */
export interface Topology {
  readonly isCluster: boolean
  /** Dials a server that hears every message published. */
  readonly dialAny: Dial
  query(request: Request): Promise<unknown>
  write(request: Request, confirm: Confirm): Promise<unknown>
  /** Undefined while that is not known. */
  primaryOf(key: string): Primary | undefined
  /** Resolves once the servers that must be asked are known. With `anew`, a cluster is asked for them now. */
  primaries(options?: { anew: boolean }): Promise<Primary[]>
  close(): void
}
