import type { Command } from '../dispatch/command-table.js'

const SECRET_SETTING = /^(requirepass|masterauth|masteruser|tls-(client-)?key-file-pass)$/i

/** For each command that takes secrets: where its options begin, and how many secrets follow a given word. */
const SECRETS: Record<string, { from: number; after(word: string): number }> = {
  auth: { from: 0, after: () => Infinity },
  hello: { from: 2, after: (word) => (/^auth$/i.test(word) ? 2 : 0) },
  migrate: { from: 6, after: (word) => (/^auth2?$/i.test(word) ? word.length - 3 : 0) },
  'config|set': { from: 2, after: (word) => (SECRET_SETTING.test(word) ? 1 : 0) },
}

/** A request as MONITOR and SLOWLOG may show it: without passwords. */
export function redacted(command: Command, argv: readonly string[]): readonly string[] {
  const secrets = SECRETS[command.name]
  if (secrets === undefined) return argv
  let hidden = 0
  return argv.map((word, position) => {
    if (hidden-- > 0) return '(redacted)'
    hidden = position < secrets.from ? 0 : secrets.after(word)
    return word
  })
}
