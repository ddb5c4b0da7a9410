import { map, type Reply, set, status } from '../../resp/reply.js'
import { MANUAL } from './manual-text.js'

interface Argument {
  readonly name: string
  readonly type: 'string' | 'pure-token' | 'block' | 'oneof'
  readonly parts?: Argument[]
  readonly flags?: string[]
}

const TOKEN = /\.{3}|[[\]<>|]|[^\s.[\]<>|]+/g
const ENDS_SEQUENCE = /^[\]>|]?$/

const grouped = (type: 'block' | 'oneof', parts: Argument[]): Argument =>
  parts.length === 1
    ? parts[0]!
    : { name: parts.map(({ name }) => name.toLowerCase()).join('_'), type, parts }

const withFlag = (argument: Argument, flag: string): Argument => ({
  ...argument,
  flags: [...(argument.flags ?? []), flag],
})

function readSequence(tokens: string[]): Argument[] {
  const sequence: Argument[] = []
  while (!ENDS_SEQUENCE.test(tokens[0] ?? '')) {
    const token = tokens.shift()!
    if (token === '...') sequence.push(withFlag(sequence.pop()!, 'multiple'))
    else if (token === '[') sequence.push(withFlag(readBracketed(tokens), 'optional'))
    else if (token === '<') sequence.push(readBracketed(tokens))
    else sequence.push({ name: token, type: /^[a-z]/.test(token) ? 'string' : 'pure-token' })
  }
  return sequence
}

function readBracketed(tokens: string[]): Argument {
  const choices: Argument[] = []
  do choices.push(grouped('block', readSequence(tokens)))
  while (tokens.shift() === '|')
  return grouped('oneof', choices)
}

function describe({ name, type, parts, flags }: Argument): Reply {
  return map([
    ...['name', name.toLowerCase(), 'type', type],
    ...(type === 'pure-token' ? ['token', name] : []),
    ...(flags ? ['flags', set(flags.map(status))] : []),
    ...(parts ? ['arguments', parts.map(describe)] : []),
  ])
}

/** The fields of COMMAND DOCS from which redis-cli and GUIs make their help and their hints. */
export function manualOf(name: string): Reply[] {
  if (name.endsWith('|help')) return ['summary', 'List the subcommands']
  const line = MANUAL.split('\n').find((each) => each.startsWith(`${name} `))
  if (line === undefined) return []
  const [syntax = '', summary = ''] = line.slice(name.length).split(' # ')
  const sequence = readSequence(syntax.match(TOKEN) ?? [])
  return ['summary', summary, ...(sequence.length > 0 ? ['arguments', sequence.map(describe)] : [])]
}
