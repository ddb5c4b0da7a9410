import { closeSync, openSync } from 'node:fs'
import { wordsOf } from '../../engine/acl/permissions.js'
import type { Engine } from '../../engine/engine.js'
import { configError, type Directive, messageOf } from '../config/directive.js'
import { readBytes, splitLines } from '../config/file.js'
import { replaceFile } from '../config/rewrite.js'

/** The `user` lines of an ACL file. Unlike a config file it has no quoting: a password may hold any quote. */
export function readAclFile(path: string): Directive[] {
  let bytes: string
  try {
    bytes = readBytes(path)
  } catch (error) {
    throw configError(path, `cannot read the ACL file: ${messageOf(error)}`, error)
  }
  return splitLines(bytes).flatMap((line, index) => {
    const origin = `${path}:${index + 1}`
    if (line.includes('\0')) throw configError(origin, 'this is not plain text; save the file as UTF-8')
    const [keyword, ...args] = wordsOf(line)
    if (keyword === undefined || keyword.startsWith('#')) return []
    if (keyword.toLowerCase() === 'user') return [{ name: 'user', args, origin }]
    throw configError(origin, 'a line should start with user keyword followed by the username')
  })
}

export function writeAclFile(path: string, { acl }: Engine): void {
  // It may have been removed since the start.
  closeSync(openSync(path, 'a', 0o600))
  replaceFile(
    path,
    acl.users.map(({ name, permissions }) => `user ${name} ${permissions.describe()}\n`).join(''),
  )
}
