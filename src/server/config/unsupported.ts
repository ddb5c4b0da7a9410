import { createHash } from 'node:crypto'
import type { Directive } from './directive.js'

/** Values that switch the feature off, and so promise nothing. */
const SWITCHED_OFF = new Map([['aclfile', '']])

const ALLOWS_EVERYTHING = new Set([
  'on',
  '~*',
  '&*',
  '+@all',
  'allkeys',
  'allchannels',
  'allcommands',
  'sanitize-payload',
])

/** The feature that a directive asks for and this server lacks, if any. */
export function missingFeature(name: string): string | undefined {
  if (name === 'aclfile' || name === 'user') return 'ACL users'
  if (name === 'rename-command') return 'renaming or hiding commands'
  return name === 'loadmodule' ? 'modules' : undefined
}

/** Whether a directive for a missing feature holds anyway. `password` is the server's `requirepass`. */
export function promisesNothing({ name, args }: Directive, password: string): boolean {
  if (name !== 'user') return args.length === 1 && SWITCHED_OFF.get(name) === args[0]?.toLowerCase()
  // Redis's CONFIG REWRITE spells out the default user, with full rights and the hash of `requirepass`.
  const [user, ...rules] = args
  const credential =
    password === '' ? 'nopass' : `#${createHash('sha256').update(password, 'latin1').digest('hex')}`
  const has = (...spellings: string[]) => spellings.some((rule) => rules.includes(rule))
  return (
    user === 'default' &&
    rules.every((rule) => rule === credential || ALLOWS_EVERYTHING.has(rule)) &&
    has('on') &&
    has(credential) &&
    has('~*', 'allkeys') &&
    has('&*', 'allchannels') &&
    has('+@all', 'allcommands')
  )
}
