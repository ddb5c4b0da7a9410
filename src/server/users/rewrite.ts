import { readFileSync } from 'node:fs'
import { DEFAULT_USER } from '../../engine/acl/acl.js'
import type { Engine } from '../../engine/engine.js'
import { quote } from '../../engine/resp/split-arguments.js'
import type { Directive } from '../config/directive.js'
import { readConfigFile, splitLines } from '../config/file.js'
import { replaceFile } from '../config/rewrite.js'
import { readUsers } from './definitions.js'

const spell = (word: string) => (/^[!#-&(-~]+$/.test(word) ? word : quote(word))

/** CONFIG REWRITE: makes the file give today's users. Lines that still hold stay as they are. */
export function rewriteUsers(file: string, engine: Engine, flags: readonly Directive[]): void {
  const { acl } = engine
  const unwritten = new Map(acl.users.map(({ name, permissions }) => [name, permissions.describe()]))
  const lines = splitLines(readFileSync(file, 'latin1'))
  const origins = new Set(lines.map((_, index) => `${file}:${index + 1}`))
  const outdated = new Set<string>()
  for (const [name, { permissions, origin }] of readUsers(engine, [...readConfigFile(file), ...flags])) {
    if (unwritten.get(name) === permissions.describe()) unwritten.delete(name)
    else if (origins.has(origin)) outdated.add(origin)
    // A second line for the user would stop the next start.
    else throw new Error(`the user '${name}' has changed, but is defined outside this file, at ${origin}`)
  }
  // Left out, the default user goes on following `requirepass`.
  if (unwritten.get(DEFAULT_USER) === acl.implicitDefault().describe()) unwritten.delete(DEFAULT_USER)
  if (outdated.size + unwritten.size === 0) return

  const kept = lines.filter((_, index) => !outdated.has(`${file}:${index + 1}`))
  while (kept.at(-1) === '') kept.pop()
  const added = [...unwritten].map(([name, rules]) =>
    ['user', name, ...rules.split(' ')].map(spell).join(' '),
  )
  replaceFile(file, [...kept, ...added, ''].join('\n'))
}
