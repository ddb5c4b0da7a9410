import { HoldfastError } from '../base/errors.js'

/**
 * The error replies that no retry cures. Any other is an outage: proxies and hosted services have words of their own for
 * passing trouble. None is anchored, since Redis 6.2 puts text of its own before an error that arose in a script.
 */
const PERMANENT = [
  /\b(NOAUTH|WRONGPASS|DENIED)\b|invalid password|invalid username-password/,
  /\bNOPERM\b|ACL failure in script|user executing the script can't/,
  /unknown (sub)?command|Unknown Redis command called from/,
  /DB index is out of range|SELECT is not allowed|cluster support disabled|No such master with that name/,
  // A key under our prefix holds something else. Our own scripts say so with `HOLDFAST`.
  /\b(WRONGTYPE|HOLDFAST)\b/,
]
const NEEDS_CLUSTER_CLIENT = /^(MOVED|ASK|CROSSSLOT) /
const TLS_FAULT = /CERT|^ERR_(TLS|SSL)_|^UNABLE_TO_/
const LONGEST_REASON = 200

/** By name, since the error may come from another installed copy of ioredis. */
export function isErrorReply(error: unknown): error is Error {
  return (error as Error | undefined)?.name === 'ReplyError'
}

export function unavailable(reason: string): HoldfastError {
  return new HoldfastError('UNAVAILABLE', `Redis is unavailable: ${reason}`)
}

export function misconfigured(reason: string): HoldfastError {
  return new HoldfastError('MISCONFIGURED', `Holdfast cannot use this Redis: ${reason}`)
}

export function closed(): HoldfastError {
  return new HoldfastError('CLOSED', 'This Holdfast instance is closed')
}

/**
 * Tells an outage from a wrong setting. The original is not kept as `cause`: ioredis attaches the command's
 * arguments to it, and those may be a password or a cached value.
 */
export function classify(error: unknown): HoldfastError {
  if (error instanceof HoldfastError) return error
  const { message, code } = error as NodeJS.ErrnoException
  if (!isErrorReply(error)) {
    return TLS_FAULT.test(code ?? '') ? misconfigured(message) : unavailable(message || (code ?? 'no reason'))
  }
  const reason = message.split(', with args beginning with')[0]!.slice(0, LONGEST_REASON)
  if (NEEDS_CLUSTER_CLIENT.test(reason)) {
    return misconfigured('this server is part of a cluster, so pass a cluster client to connect()')
  }
  return PERMANENT.some((pattern) => pattern.test(reason)) ? misconfigured(reason) : unavailable(reason)
}
