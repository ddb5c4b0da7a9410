import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { compileGlob } from '../../engine/glob.js'
import { splitArguments } from '../../engine/resp/split-arguments.js'
import { configError, type Directive, messageOf, toBytes, toText } from './directive.js'

const LARGEST_FILE = 16 * 1024 * 1024
const MOST_FILES = 1000
const BYTE_ORDER_MARK = /^\xef\xbb\xbf/

/** The lines of a config file's bytes, comments and blank ones too. */
export function splitLines(bytes: string): string[] {
  return bytes.replace(BYTE_ORDER_MARK, '').split(/\r\n|\r|\n/)
}

/** The directive on a line, or `undefined` for a comment or a blank line. */
export function parseLine(line: string, origin: string): Directive | undefined {
  if (line.includes('\0')) throw configError(origin, 'this is not plain text; save the file as UTF-8')
  if (/^[ \t]*#/.test(line)) return undefined
  const words = splitArguments(line)
  if (words === undefined)
    throw configError(origin, 'a quote is not closed, or text follows it without a space')
  const [name, ...args] = words
  return name === undefined ? undefined : { name: name.toLowerCase(), args, origin }
}

export function parseConfig(bytes: string, source: string): Directive[] {
  return splitLines(bytes).flatMap((line, index) => parseLine(line, `${source}:${index + 1}`) ?? [])
}

/** The directives of a redis.conf, with those of the files that it includes in their places. */
export function readConfigFile(path: string): Directive[] {
  return expandIncludes([{ name: 'include', args: [toBytes(path)], origin: path }])
}

/** Replaces each `include`. As in Redis, a relative path starts at the last `dir`, or else the working folder. */
export function expandIncludes(directives: readonly Directive[]): Directive[] {
  const expanded: Directive[] = []
  const openFiles = new Set<string>()
  let fileCount = 0
  let folder: string | undefined

  function visit(directive: Directive): void {
    const { name, args, origin } = directive
    const path = toText(args[0] ?? '')
    if (name !== 'include') {
      if (name === 'dir') folder = path
      expanded.push(directive)
      return
    }
    if (args.length !== 1) throw configError(origin, 'include takes one path')
    for (const file of attempt(origin, () =>
      matchFiles(folder === undefined ? path : resolve(folder, path)),
    )) {
      const identity = attempt(origin, () => realpathSync(file))
      if (openFiles.has(identity)) throw configError(origin, `${file} includes itself`)
      if (++fileCount > MOST_FILES) throw configError(origin, `more than ${MOST_FILES} files are included`)
      openFiles.add(identity)
      parseConfig(
        attempt(origin, () => readBytes(file)),
        file,
      ).forEach(visit)
      openFiles.delete(identity)
    }
  }

  directives.forEach(visit)
  return expanded
}

function attempt<T>(origin: string, read: () => T): T {
  try {
    return read()
  } catch (error) {
    throw configError(origin, `cannot read the config file: ${messageOf(error)}`, error)
  }
}

const hasWildcard = (path: string) => /[*?[]/.test(path) && !existsSync(path)
const statOf = (path: string) => statSync(path, { throwIfNoEntry: false })

/** A plain path must exist. A pattern may match nothing, also because its folder is missing. */
function matchFiles(pattern: string): string[] {
  return hasWildcard(pattern) ? matchPaths(pattern).filter((path) => !statOf(path)?.isDirectory()) : [pattern]
}

function matchPaths(pattern: string): string[] {
  if (!hasWildcard(pattern)) return [pattern]
  const wanted = basename(pattern)
  const matches = compileGlob(toBytes(wanted))
  const isMatch = (name: string) =>
    (wanted.startsWith('.') || !name.startsWith('.')) && matches(toBytes(name))
  return matchPaths(dirname(pattern))
    .filter((folder) => statOf(folder)?.isDirectory())
    .flatMap((folder) =>
      readdirSync(folder)
        .filter(isMatch)
        .sort()
        .map((name) => join(folder, name)),
    )
}

export function readBytes(path: string): string {
  const stats = statSync(path)
  if (!stats.isFile()) throw new Error(`${path} is not a file`)
  if (stats.size > LARGEST_FILE) throw new Error(`${path} is larger than 16 MB`)
  return readFileSync(path, 'latin1')
}
