import { HoldfastError } from '../base/errors.js'

// Not anchored: Redis 6.2 puts text of its own before an error that arose in a script.
const CANNOT_SERVE_NOW =
  /\b(LOADING|BUSY|OOM|READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|MISCONF|NOREPLICAS|UNBLOCKED)\b|max number of clients|non local key|cluster is down/
const TLS_FAULT = /CERT|^ERR_(TLS|SSL)_|^UNABLE_TO_/
const LONGEST_REASON = 200

/** By name, since the error may come from another installed copy of ioredis. */
export function isErrorReply(error: unknown): error is Error {
  return (error as Error | undefined)?.name === 'ReplyError'
}

export function unavailable(reason: string): HoldfastError {
  return new HoldfastError('UNAVAILABLE', `Redis is unavailable: ${reason}`)
}

function misconfigured(reason: string): HoldfastError {
  return new HoldfastError('MISCONFIGURED', `Redis refused Holdfast: ${reason}`)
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
  if (/^(MOVED|CROSSSLOT) /.test(reason)) {
    return misconfigured('this server is part of a cluster, so pass an ioredis Cluster to connect()')
  }
  return CANNOT_SERVE_NOW.test(reason) ? unavailable(reason) : misconfigured(reason)
}
