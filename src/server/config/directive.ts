import { HoldfastError } from '../../base/errors.js'

/** One line of a config file, one flag, or one property of `createEngine`'s config. */
export interface Directive {
  /** In lower case. */
  name: string
  /** Bytes, as latin1 strings: a password must equal what AUTH sends. */
  args: string[]
  /** Where it was written, such as `redis.conf:12`. */
  origin: string
}

export const toBytes = (text: string): string => Buffer.from(text).toString('latin1')
export const toText = (bytes: string): string => Buffer.from(bytes, 'latin1').toString()

/** Names the place and the cause, and never the value, which may be a password. */
export function configError(origin: string, reason: string, cause?: unknown): HoldfastError {
  return new HoldfastError('MISCONFIGURED', `${origin}: ${reason}`, cause === undefined ? {} : { cause })
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))
