import { DEFAULT_USER } from '../../engine/acl/acl.js'
import type { Engine } from '../../engine/engine.js'
import type { Directive } from '../config/directive.js'
import { readConfigFile } from '../config/file.js'
import type { Edit } from '../config/rewrite.js'
import { readUsers } from './definitions.js'

/** What makes a config file, together with `flags`, give today's users. */
export function editUsers(file: string, engine: Engine, flags: readonly Directive[]): Edit {
  const { acl } = engine
  const unwritten = new Map(acl.users.map(({ name, permissions }) => [name, permissions.describe()]))
  const outdated = new Set<string>()
  for (const [name, { permissions, origin }] of readUsers(engine, [...readConfigFile(file), ...flags])) {
    if (unwritten.get(name) === permissions.describe()) unwritten.delete(name)
    else if (origin.replace(/:\d+$/, '') === file) outdated.add(origin)
    // A second line for the user would stop the next start.
    else throw new Error(`the user '${name}' has changed, but is defined outside this file, at ${origin}`)
  }
  // Left out, the default user goes on following `requirepass`.
  if (unwritten.get(DEFAULT_USER) === acl.implicitDefault().describe()) unwritten.delete(DEFAULT_USER)
  return {
    outdates: ({ origin }) => outdated.has(origin),
    added: [...unwritten].map(([name, rules]) => ['user', name, ...rules.split(' ')]),
  }
}
