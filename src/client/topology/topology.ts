import type { Dial } from '../connection/connection.js'
import type { Request } from '../script.js'
import type { Confirm, Primary } from './primary.js'

/** Finds the primary for a request's first key. Its promises reject only with HoldfastErrors. */
export interface Topology {
  readonly isSharded: boolean
  /** Dials a server that hears every message published. */
  readonly dialAny: Dial
  query(request: Request): Promise<unknown>
  write(request: Request, confirm: Confirm): Promise<unknown>
  /** Undefined while that is not known. */
  primaryOf(key: string): Primary | undefined
  /** Resolves once the servers that must be asked are known. */
  primaries(): Promise<Primary[]>
  close(): void
}
