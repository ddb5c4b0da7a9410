import { createHash } from 'node:crypto'
import { badArgument, optionalSignal, requireName, requireOptions } from '../../base/arguments.js'
import { parseDuration, parseLifetime } from '../../base/duration.js'
import { DEFAULT_TTL_MS, DEFAULT_WAIT_MS, parseTtl } from '../lock/options.js'
import type { OnceOptions } from './public.js'

const OPTIONS = ['keep', 'fingerprint', 'ttl', 'wait', 'signal']

/** The key and options of a call, checked and with their defaults. */
export type Call = ReturnType<typeof parseCall>

export function parseCall(key: string, options: OnceOptions) {
  requireName('key', key)
  requireOptions('the options of once', options, OPTIONS, "keep, such as { keep: '24h' }")
  const { keep, fingerprint, ttl = DEFAULT_TTL_MS, wait = DEFAULT_WAIT_MS, signal } = options
  return {
    key,
    fingerprint: digestOf(fingerprint),
    keepMs: parseLifetime('keep', keep),
    ttlMs: parseTtl('ttl', ttl),
    waitMs: parseDuration('wait', wait, { zero: true, infinite: true }),
    signal: optionalSignal('signal', signal),
  }
}

/** A fingerprint may be large or private, so only its hash is stored. */
function digestOf(fingerprint: unknown): string {
  if (fingerprint === undefined) return '-'
  if (typeof fingerprint !== 'string') throw badArgument('fingerprint', 'a string', fingerprint)
  // UTF-8 would make all lone surrogates alike.
  return createHash('sha256').update(fingerprint, 'utf16le').digest('base64url')
}
