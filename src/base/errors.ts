export type ErrorCode =
  /** An argument is wrong. Nothing was sent. */
  | 'BAD_ARGUMENT'
  /** Redis did not answer in time, or cannot serve now. */
  | 'UNAVAILABLE'
  /** A setting is wrong, such as a password or a permission. Retrying does not help. */
  | 'MISCONFIGURED'
  /** A bounded queue is full. */
  | 'OVERLOADED'
  /** The lock stayed busy for all of `wait`. */
  | 'LOCK_TIMEOUT'
  /** The lease ended while the work ran. What the work returned is in `result`. */
  | 'LOCK_LOST'
  /** The call would wait for itself, such as a loader that reads its own key. */
  | 'DEADLOCK'
  /** A key of `once` was used again with another fingerprint. */
  | 'CONFLICT'
  /** The work of `once` has completed, but its result could not be stored, or cannot be read here. */
  | 'ALREADY_DONE'
  /** `update` ran its write, but the cache may be stale until Redis is back. The write's value is in `result`. */
  | 'INVALIDATION_PENDING'
  /** A limiter has no slot within `maxWait`. */
  | 'RATE_LIMITED'
  /** The instance was closed. */
  | 'CLOSED'

export interface ErrorDetails {
  cause?: unknown
  result?: unknown
}

// Registered, since a process may load both the ESM and the CommonJS build, each with a class of its own.
const BRAND = Symbol.for('holdfast.error')

/** Every error that Holdfast itself raises. Errors from the user's own functions pass through untouched. */
export class HoldfastError extends Error {
  override readonly name = 'HoldfastError'
  /** What the user's function returned, where it finished before the failure. */
  declare readonly result?: unknown

  static {
    Object.defineProperty(this.prototype, BRAND, { value: true })
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== HoldfastError) return super[Symbol.hasInstance](value)
    return typeof value === 'object' && value !== null && BRAND in value
  }

  constructor(
    readonly code: ErrorCode,
    message: string,
    details: ErrorDetails = {},
  ) {
    super(message, details)
    // Not enumerable: logging the error must not log the user's data.
    if ('result' in details) Object.defineProperty(this, 'result', { value: details.result })
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is HoldfastError {
  return error instanceof HoldfastError && error.code === code
}
