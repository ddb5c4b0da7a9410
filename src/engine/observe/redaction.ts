import type { Command } from '../dispatch/command-table.js'

const SECRET_SETTING = /^(requirepass|masterauth|masteruser|tls-(client-)?key-file-pass)$/

/** The values that follow an option's name. */
interface Values {
  readonly count: number
  readonly areSecret: boolean
}

const hidden = (count: number): Values => ({ count, areSecret: true })
const shown = (count: number): Values => ({ count, areSecret: false })

function byOption(options: Record<string, Values>) {
  return (word: string) => (Object.hasOwn(options, word) ? options[word]! : shown(0))
}

/** For each command that takes secrets: where its options begin, and what follows each, by its lower-case name. */
const SECRETS = new Map<string, { from: number; after(word: string): Values }>([
  ['auth', { from: 0, after: () => hidden(Infinity) }],
  ['acl|setuser', { from: 1, after: () => hidden(Infinity) }],
  ['hello', { from: 1, after: byOption({ auth: hidden(2), setname: shown(1) }) }],
  ['migrate', { from: 6, after: byOption({ auth: hidden(1), auth2: hidden(2), keys: shown(Infinity) }) }],
  ['config|set', { from: 2, after: (word) => (SECRET_SETTING.test(word) ? hidden(1) : shown(1)) }],
])

/** The commands that take another request as their last arguments, and where it begins. */
const QUOTING = new Map([
  ['acl|dryrun', 3],
  ['command|getkeys', 2],
  ['command|getkeysandflags', 2],
])

/** A request as MONITOR and SLOWLOG may show it: without passwords, even if it is malformed. */
export function redacted(command: Command, argv: readonly string[]): readonly string[] {
  const start = QUOTING.get(command.name)
  if (start === undefined) return redactedAs(command.name, argv)
  const quoted = argv.slice(start)
  const [name = '', subcommand] = quoted.slice(0, 2).map((word) => word.toLowerCase())
  return [...argv.slice(0, start), ...redactedAs(SECRETS.has(name) ? name : `${name}|${subcommand}`, quoted)]
}

function redactedAs(name: string, argv: readonly string[]): readonly string[] {
  const secrets = SECRETS.get(name)
  if (secrets === undefined) return argv
  const words = [...argv]
  for (let at = secrets.from; at < words.length;) {
    const { count, areSecret } = secrets.after(argv[at++]!.toLowerCase())
    if (areSecret) words.fill('(redacted)', at, at + count)
    at += count
  }
  return words
}
