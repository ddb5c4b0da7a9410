import { badArgument } from '../base/arguments.js'
import { wordsOf } from '../engine/acl/permissions.js'
import type { Directives } from './engine-node.js'

/** ACL users by name, each with its rules as ACL SETUSER takes them, such as `{ app: 'on >secret ~hf:* +@all' }`. */
export type Users = Record<string, string>

/** `config`, with a `user` directive for each of `users`. */
export function withUsers(config: Directives = {}, users: Users | undefined): Directives {
  if (users === undefined) return config
  const isText = (rules: unknown) => typeof rules === 'string'
  if (
    typeof users !== 'object' ||
    users === null ||
    Array.isArray(users) ||
    !Object.values(users).every(isText)
  )
    throw badArgument('users', "an object of names and rules, such as { app: 'on >secret ~* +@all' }", users)
  if (config.user !== undefined) throw badArgument('config.user', 'left out where users are given', 'a user')
  if (Object.keys(users).length === 0) return config
  return { ...config, user: Object.entries(users).map(([name, rules]) => [name, ...wordsOf(rules)]) }
}

/** The first password among the user's rules, or else `requirepass` for the default user. */
export function passwordOf(config: Directives, users: Users = {}, username = 'default'): string | undefined {
  if (!Object.hasOwn(users, username) && username === 'default') return config.requirepass?.toString()
  const rule = wordsOf(users[username] ?? '').find((word) => word.startsWith('>'))
  return rule?.slice(1)
}
