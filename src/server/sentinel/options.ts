import { type GroupOptions, parseCount, type SentinelOptions } from './protocol/state.js'

/** One option, as the config file, SENTINEL SET and SENTINEL CONFIG all read and write it. */
export interface Option<Target> {
  /** What a value must be, for the message. */
  readonly expects: string
  /** Links that are open logged in with its old value. */
  readonly isLogin?: boolean
  readonly get: (target: Target) => string
  /** `false` for a bad value. */
  readonly set: (target: Target, text: string) => boolean
}

type Having<Field extends string, Value> = Record<Field, Value>

function count<F extends string>(field: F, least: number, most = Infinity): Option<Having<F, number>> {
  return {
    expects: `a whole number from ${least}${most === Infinity ? '' : ` to ${most}`}`,
    get: (target) => String(target[field]),
    set(target, text) {
      const value = parseCount(text)
      if (value === undefined || value < least || value > most) return false
      target[field] = value
      return true
    },
  }
}

function yesOrNo<F extends string>(field: F): Option<Having<F, boolean>> {
  return {
    expects: 'yes or no',
    get: (target) => (target[field] ? 'yes' : 'no'),
    set(target, text) {
      if (!/^(yes|no)$/i.test(text)) return false
      target[field] = text.toLowerCase() === 'yes'
      return true
    },
  }
}

function text<F extends string>(field: F, expects: string, pattern?: RegExp): Option<Having<F, string>> {
  return {
    expects,
    get: (target) => target[field],
    set(target, value) {
      if (pattern?.test(value) === false) return false
      target[field] = value
      return true
    },
  }
}

const login = <F extends string>(field: F) => ({ ...text(field, 'text'), isLogin: true })

export const GROUP_OPTIONS = new Map<string, Option<GroupOptions>>([
  ['quorum', count('quorum', 1)],
  ['down-after-milliseconds', count('downAfterMs', 1)],
  ['failover-timeout', count('failoverTimeoutMs', 1)],
  ['parallel-syncs', count('parallelSyncs', 1)],
  ['master-reboot-down-after-period', count('rebootDownAfterMs', 0)],
  ['auth-user', login('user')],
  ['auth-pass', login('password')],
])

export const SENTINEL_OPTIONS = new Map<string, Option<SentinelOptions>>([
  ['resolve-hostnames', yesOrNo('resolveHostnames')],
  ['announce-hostnames', yesOrNo('announceHostnames')],
  ['announce-ip', text('announceIp', 'an address', /^[\w.:%-]{0,255}$/)],
  ['announce-port', count('announcePort', 0, 65_535)],
  ['sentinel-user', login('user')],
  ['sentinel-pass', login('password')],
])

/** A sentinel runs no programs. */
export const SCRIPT_OPTIONS = ['notification-script', 'client-reconfig-script']

/** Commas part the fields of a hello, and spaces those of an event. */
export const isGroupName = (name: string): boolean => /^[!-+\--~\x80-\xff]+$/.test(name)

export function renameCommand({ renamed }: GroupOptions, usual: string, actual: string): void {
  if (usual.toUpperCase() === actual.toUpperCase()) renamed.delete(usual.toUpperCase())
  else renamed.set(usual.toUpperCase(), actual)
}
