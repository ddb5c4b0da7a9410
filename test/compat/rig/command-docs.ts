import { normalised } from './commands.js'
import type { Pair } from './pair.js'
import type { Wire } from './wire.js'

const FIELDS_BEFORE_KEY_SPECS = 8
const isNote = (items, i) => items[i - (i % 2)].value === 'notes'

/** An entry of COMMAND INFO without its subcommands, which are compared by name, and without remarks in prose. */
function essentials({ value: [entry] }) {
  if (!Array.isArray(entry.value)) return entry
  const specs = entry.value[FIELDS_BEFORE_KEY_SPECS].value.map((spec) => ({
    ...spec,
    value: spec.value.filter((_, i) => !isNote(spec.value, i)),
  }))
  return { ...entry, value: [...entry.value.slice(0, FIELDS_BEFORE_KEY_SPECS), ...specs] }
}

export const fieldsOf = (flat) =>
  Object.fromEntries(flat.flatMap((name, at) => (at % 2 ? [] : [[name, flat[at + 1]]])))

/** An argument of COMMAND DOCS as redis-cli would show it. */
function syntaxOf(argument) {
  const { name, type, token, flags = [], arguments: parts } = fieldsOf(argument)
  const value = parts?.map(syntaxOf).join(type === 'oneof' ? '|' : ' ') ?? (type === 'pure-token' ? '' : name)
  const once = `${token === '""' ? '' : (token ?? '')} ${value}`.trim()
  const all = flags.includes('multiple')
    ? `${once} [${flags.includes('multiple_token') ? once : value} ...]`
    : once
  return flags.includes('optional') ? `[${all}]` : all
}

/** The commands of which COMMAND INFO says different things, each with both entries. */
export async function differingInfo(client: Pair, names: string[]) {
  const results = await client.run(names.map((name) => normalised(['COMMAND', 'INFO', name], essentials)))
  return results.flatMap(({ engine, redis }, at) =>
    engine === redis ? [] : [{ name: names[at], engine, redis }],
  )
}

/** Each command with its syntax, by COMMAND DOCS. */
export async function usagesOf(wire: Wire, names: string[]) {
  const docs = fieldsOf(await wire.call('COMMAND', 'DOCS', ...names))
  return names.map((name) => [name, ...(fieldsOf(docs[name]).arguments ?? []).map(syntaxOf)].join(' '))
}
