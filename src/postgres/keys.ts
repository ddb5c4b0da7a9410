import { badArgument } from '../base/arguments.js'
import { token } from './names.js'

/** The column types that are followed, grouped by how their values are spelled. */
export type Kind = 'integer' | 'numeric' | 'text' | 'char' | 'uuid' | 'boolean' | 'date' | 'bytea'

interface Spelling {
  /** SQL for the one spelling of a value, with `%I` for its column. No setting of the writer's session changes it. */
  readonly sql: string
  /** The spelling is always a `token` of itself, so the trigger spares the call. */
  readonly isPlain?: true
  readonly takes: string
  /** The same spelling, or undefined for what is no value of the kind. */
  spell(value: unknown): string | undefined
}

/** A number past 2^53 may already have been rounded to another row's. */
function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value
  const isExact = typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER
  return isExact || typeof value === 'bigint' ? String(value) : undefined
}

function spellInteger(value: unknown): string | undefined {
  if (Number.isSafeInteger(value)) return String(value)
  const text = textOf(value)?.trim() ?? ''
  return /^[+-]?\d{1,40}$/.test(text) ? String(BigInt(text)) : undefined
}

function spellNumeric(value: unknown): string | undefined {
  const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i.exec(textOf(value)?.trim() ?? '')
  if (match === null) return undefined
  const [, sign, whole, fraction = '', exponent = 0] = match
  const point = whole!.length + Number(exponent)
  const digits = '0'.repeat(Math.max(0, -point)) + (whole + fraction).padEnd(point, '0')
  const before = digits.slice(0, Math.max(0, point)).replace(/^0+/, '') || '0'
  const after = withoutTrailing('0', digits.slice(Math.max(0, point)))
  const magnitude = after ? `${before}.${after}` : before
  return sign === '-' && magnitude !== '0' ? `-${magnitude}` : magnitude
}

// A regular expression would take quadratic time.
function withoutTrailing(character: string, text: string): string {
  let end = text.length
  while (text[end - 1] === character) end--
  return text.slice(0, end)
}

function spellChar(value: unknown): string | undefined {
  const text = textOf(value)
  return text && withoutTrailing(' ', text)
}

function spellUuid(value: unknown): string | undefined {
  const digits = typeof value === 'string' ? value.replace(/^\{(.*)\}$/, '$1').replaceAll('-', '') : ''
  return /^[0-9a-f]{32}$/i.test(digits) ? digits.toLowerCase() : undefined
}

const TEXT = 'a string, or a number that stands for one'

export const SPELLINGS: Record<Kind, Spelling> = {
  integer: {
    sql: '%I::text',
    isPlain: true,
    takes: 'a safe integer, a bigint, or a string of digits',
    spell: spellInteger,
  },
  numeric: {
    sql: 'trim_scale(%I)::text',
    takes: 'a number, a bigint, or a decimal in a string',
    spell: spellNumeric,
  },
  text: { sql: '%I::text', takes: TEXT, spell: textOf },
  // The cast drops the padding.
  char: { sql: '%I::text', takes: TEXT, spell: spellChar },
  uuid: { sql: "replace(%I::text, '-', '')", isPlain: true, takes: 'a uuid', spell: spellUuid },
  boolean: {
    sql: '%I::text',
    isPlain: true,
    takes: 'true or false',
    spell: (value) => (typeof value === 'boolean' ? String(value) : undefined),
  },
  date: {
    sql: "(to_jsonb(%I::date) #>> '{}')",
    takes: "a string such as '2030-01-31', since the day of a Date depends on the time zone",
    spell: (value) => (typeof value === 'string' && /^\d{4}-\d\d-\d\d$/.test(value) ? value : undefined),
  },
  bytea: {
    sql: "encode(%I, 'hex')",
    takes: 'a Buffer or Uint8Array',
    spell: (value) => (value instanceof Uint8Array ? Buffer.from(value).toString('hex') : undefined),
  },
}

/** What follows a column's token in the key of the rows that have this value: `=7`, or nothing for NULL. */
export function suffixOf(name: string, kind: Kind, value: unknown): string {
  if (value === null) return ''
  const spelling = SPELLINGS[kind]
  const text = spelling.spell(value)
  if (text === undefined) throw badArgument(name, `${spelling.takes}, or null`, value)
  return `=${spelling.isPlain ? text : token(text)}`
}
