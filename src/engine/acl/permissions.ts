import { createHash, timingSafeEqual } from 'node:crypto'
import type { Command, CommandTable } from '../dispatch/command-table.js'
import { globBytes } from '../glob.js'
import type { SubscriptionKind } from '../session/pubsub.js'
import type { Settings } from '../settings/settings.js'
import { Access } from './patterns.js'
import { RuleError, UnclosedSelector } from './rule-error.js'
import { type Denial, Selector } from './selector.js'
import { pubsubDefault } from './settings.js'

/** A refusal is explained by the selector that got furthest. */
const PROGRESS = { command: 0, key: 1, channel: 2 }

const PASSWORD_BYTES = 128
/** A selector that lists every command as an exception. */
const LARGEST_SELECTOR_BYTES = 24 * 1024
/** A word of a selector, and the pattern that it may become. */
const WORD_BYTES = 1024

/** The most memory that applying this rule takes. */
export function ruleWeight(rule: string): number {
  let words = 1
  for (const gap = /[\t-\r ]+/g; gap.test(rule);) words++
  return globBytes(rule) + words * WORD_BYTES + (rule.startsWith('(') ? LARGEST_SELECTOR_BYTES : 0)
}

const hashOf = (password: string) => createHash('sha256').update(password, 'latin1').digest('hex')

export const wordsOf = (text: string) => text.split(/[\t-\r ]+/).filter((word) => word !== '')

function hashIn(rule: string): string {
  if (/^[<>]/.test(rule)) return hashOf(rule.slice(1))
  if (/^.[0-9a-f]{64}$/.test(rule)) return rule.slice(1)
  throw new RuleError(
    'The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters',
  )
}

/** Makes one rule of each selector that is spread over several words. */
function joinSelectors(words: readonly string[]): string[] {
  const rules = []
  for (let start = 0; start < words.length;) {
    let end = start
    if (words[start]!.startsWith('(')) while (words[end]?.endsWith(')') === false) end++
    if (end === words.length) throw new UnclosedSelector(words[start]!)
    rules.push(words.slice(start, end + 1).join(' '))
    start = end + 1
  }
  return rules
}

/** All that ACL rules say of a user. It never changes: `with` gives another, so that a bad rule spoils nothing. */
export class Permissions {
  isEnabled = false
  takesAnyPassword = false
  /** SHA-256 digests, in hexadecimal. */
  passwords = new Set<string>()
  /** The user's own rules come first. */
  selectors: [Selector, ...Selector[]]
  /** Only kept to be shown: every payload is checked. */
  private sanitizing: string | undefined

  /** Those of a new user, who can do nothing. */
  constructor(private readonly engine: { readonly commands: CommandTable; readonly settings: Settings }) {
    this.selectors = [this.newSelector()]
  }

  get flags(): string[] {
    const flags = [
      this.isEnabled ? 'on' : 'off',
      this.takesAnyPassword ? 'nopass' : undefined,
      this.sanitizing,
    ]
    return flags.filter((flag) => flag !== undefined)
  }

  /** An estimate of what they take of the heap. */
  get bytes(): number {
    return this.selectors.reduce((sum, { bytes }) => sum + bytes, this.passwords.size * PASSWORD_BYTES)
  }

  /** Throws a `RuleError`. */
  with(words: readonly string[]): Permissions {
    const next = Object.assign(new Permissions(this.engine), this)
    const [own, ...others] = this.selectors
    next.selectors = [own.copy(), ...others]
    next.passwords = new Set(this.passwords)
    for (const [position, rule] of joinSelectors(words).entries()) {
      try {
        next.apply(rule)
      } catch (error) {
        throw error instanceof RuleError ? Object.assign(error, { rule, position }) : error
      }
    }
    return next
  }

  accepts(password: string): boolean {
    const given = Buffer.from(hashOf(password))
    const isKnown = [...this.passwords].some((hash) => timingSafeEqual(Buffer.from(hash), given))
    return this.isEnabled && (isKnown || this.takesAnyPassword)
  }

  check(command: Command, argv: readonly string[]): Denial | undefined {
    let furthest: Denial | undefined
    for (const selector of this.selectors) {
      const denial = selector.check(command, argv)
      if (denial === undefined) return undefined
      furthest ??= denial
      if ((PROGRESS[denial.reason] - PROGRESS[furthest.reason] || denial.position - furthest.position) > 0)
        furthest = denial
    }
    return furthest
  }

  /** Whether a request may go on to read keys that it does not name. */
  allowsReadingAnyKey(command: Command, argv: readonly string[]): boolean {
    return this.selectors.some((each) => each.keys.include('*', Access.read) && !each.check(command, argv))
  }

  allowsChannel(kind: SubscriptionKind, name: string): boolean {
    return this.selectors.some((selector) => selector.allowsChannel(kind, name))
  }

  /** The rules that make a new user the same. */
  describe(): string {
    const [own, ...others] = this.selectors.map((selector) => selector.describe().join(' '))
    const passwords = [...this.passwords].map((hash) => `#${hash}`)
    return [...this.flags, ...passwords, own, ...others.map((rules) => `(${rules})`)].join(' ')
  }

  private apply(rule: string): void {
    const word = rule.toLowerCase()
    if (word === 'on' || word === 'off') {
      this.isEnabled = word === 'on'
    } else if (word === 'nopass' || word === 'resetpass') {
      this.takesAnyPassword = word === 'nopass'
      this.passwords.clear()
    } else if (/^[>#]/.test(rule)) {
      this.passwords.add(hashIn(rule))
      this.takesAnyPassword = false
    } else if (/^[<!]/.test(rule)) {
      if (!this.passwords.delete(hashIn(rule)))
        throw new RuleError('The password you are trying to remove from the user does not exist')
    } else if (/^(skip-)?sanitize-payload$/.test(word)) {
      this.sanitizing = word
    } else if (rule.startsWith('(')) {
      const selector = this.newSelector()
      for (const each of wordsOf(rule.slice(1, -1))) selector.apply(each)
      this.selectors.push(selector)
    } else if (word === 'clearselectors') {
      this.selectors = [this.selectors[0]]
    } else if (word === 'reset') {
      for (const each of ['off', 'resetpass', 'sanitize-payload']) this.apply(each)
      this.selectors = [this.newSelector()]
    } else if (rule !== '') {
      this.selectors[0].apply(rule)
    }
  }

  private newSelector(): Selector {
    const { commands, settings } = this.engine
    return Selector.empty(commands, settings.get(pubsubDefault) === 'allchannels')
  }
}
