import { isOneWord } from '../../engine/acl/patterns.js'
import { Permissions, wordsOf } from '../../engine/acl/permissions.js'
import { RuleError, UnclosedSelector } from '../../engine/acl/rule-error.js'
import type { Engine } from '../../engine/engine.js'
import { configError, type Directive } from '../config/directive.js'

export interface Definition {
  readonly permissions: Permissions
  readonly origin: string
}

/** The users that `user` lines define, by name. Throws at the first bad line. */
export function readUsers(engine: Engine, directives: readonly Directive[]): Map<string, Definition> {
  const users = new Map<string, Definition>()
  for (const { args, origin } of directives.filter(({ name }) => name === 'user')) {
    // A flag may hold the whole line in one argument.
    const [name, ...rules] = args.length === 1 ? wordsOf(args[0]!) : args
    if (name === undefined || !isOneWord(name)) throw configError(origin, 'user needs a name, with no spaces')
    if (users.has(name)) throw configError(origin, `Duplicate user '${name}': see ${users.get(name)!.origin}`)
    try {
      users.set(name, { permissions: new Permissions(engine).with(rules), origin })
    } catch (error) {
      if (!(error instanceof RuleError)) throw error
      // A word that is no rule may be a password that lacks its sign.
      const shown = /^[+-]/.test(error.rule) ? ` (${error.rule.slice(0, 60)})` : ''
      const where = error instanceof UnclosedSelector ? '' : `, in rule ${error.position + 1}${shown}`
      throw configError(origin, `${error.message}${where}`)
    }
  }
  return users
}
