import { createHash } from 'node:crypto'
import { badArgument, requireName } from '../base/arguments.js'

/** A table, and the columns by which its rows are named. */
export interface Declaration {
  /** `[table]` or `[schema, table]`. */
  readonly path: readonly string[]
  readonly columns: readonly string[]
}

export const DEFAULT_SCHEMA = 'holdfast'
/** PostgreSQL cuts a longer name short without a word. */
const LONGEST_NAME_BYTES = 63
const PLAIN = /^[A-Za-z0-9_-]{0,64}$/

export const quoteName = (name: string) => `"${name.replaceAll('"', '""')}"`
export const quotePath = (path: readonly string[]) => path.map(quoteName).join('.')

/** An E'' string means the same whatever `standard_conforming_strings` is. */
export const quoteText = (text: string) =>
  `${text.includes('\\') ? 'E' : ''}'${text.replace(/['\\]/g, '$&$&')}'`
export const quoteTexts = (texts: readonly string[]) => `ARRAY[${texts.map(quoteText).join(', ')}]::text[]`

export const sha256 = (text: string) => createHash('sha256').update(text).digest('hex')

/** Any text as one short ASCII word, which every client encoding can carry. The SQL function `token` gives the same. */
export const token = (text: string) => (PLAIN.test(text) ? text : `#${sha256(text)}`)

export function requireIdentifier(what: string, value: unknown): string {
  const name = requireName(what, value)
  if (name.includes('\0') || Buffer.byteLength(name) > LONGEST_NAME_BYTES)
    throw badArgument(what, `a name of at most ${LONGEST_NAME_BYTES} bytes, with no NUL`, name)
  return name
}

/** It is written into the bodies of functions, where no quoting would keep any text safe. */
export function requireSchema(value: unknown): string {
  if (typeof value === 'string' && /^[a-z_][a-z0-9_]{0,49}$/.test(value)) return value
  throw badArgument('schema', 'up to 50 lower-case letters, digits and underscores', value)
}

/** Splits at each separator that is outside double quotes. */
export function split(text: string, separator: string): string[] {
  const parts = ['']
  let isQuoted = false
  for (const character of text) {
    if (character === '"') isQuoted = !isQuoted
    if (character === separator && !isQuoted) parts.push('')
    else parts[parts.length - 1] += character
  }
  return parts
}

/** Letter case counts with or without the quotes. */
export function unquote(what: string, text: string): string {
  if (/^"([^"]|"")*"$/.test(text)) return requireIdentifier(what, text.slice(1, -1).replaceAll('""', '"'))
  if (text.includes('"')) throw badArgument(what, 'wholly in double quotes, with those inside doubled', text)
  return requireIdentifier(what, text)
}

export function parsePath(text: string): string[] {
  const parts = split(text, '.')
  if (parts.length > 2) throw badArgument('a table', "named 'table' or 'schema.table'", text)
  return parts.map((part) => unquote('the name of a table or schema', part))
}

/** As the command line takes it: `sales.orders:id,shop_id`. */
export function parseDeclaration(text: string): Declaration {
  const [table, columns, ...rest] = split(text, ':')
  if (rest.length > 0) throw badArgument('a table', 'written as table:column,column', text)
  return {
    path: parsePath(table!),
    columns: columns ? split(columns, ',').map((column) => unquote('the name of a column', column)) : [],
  }
}

/** The reverse of `parseDeclaration`, as one word of a shell. */
export function formatDeclaration({ path, columns }: Declaration): string {
  const format = (name: string) => (/^\w+$/.test(name) ? name : quoteName(name))
  const text = path.map(format).join('.') + (columns.length > 0 ? `:${columns.map(format).join(',')}` : '')
  return text.includes('"') ? `'${text.replaceAll("'", "'\\''")}'` : text
}
