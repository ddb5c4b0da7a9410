const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' }
const ESCAPE_OF = new Map(Object.entries(ESCAPED).map(([letter, byte]) => [byte, letter]))

const BLANKS = /[ \t-\r]*/y
// A quoted part ends its word. Each character can match in one way only, so the search is linear.
const WORD = /([^ \n\r\t"']*)(?:"((?:\\[^]|[^"\\])*)"|'((?:\\'|\\(?!')|[^'\\])*)')?(?![^ \t-\r])/y
const ESCAPE = /\\(?:x([0-9a-fA-F]{2})|([^]))/g

function unescape(_: string, hex: string | undefined, letter: string): string {
  return hex === undefined ? (ESCAPED[letter] ?? letter) : String.fromCharCode(parseInt(hex, 16))
}

/** Splits an inline command or a line of redis.conf into words. Gives `undefined` if its quotes do not balance. */
export function splitArguments(line: string): string[] | undefined {
  const words: string[] = []
  for (let position = 0; ; position = WORD.lastIndex) {
    BLANKS.lastIndex = position
    BLANKS.test(line)
    if (BLANKS.lastIndex === line.length) return words
    WORD.lastIndex = BLANKS.lastIndex
    const match = WORD.exec(line)
    if (match === null) return undefined
    const [, bare = '', doubleQuoted = '', singleQuoted = ''] = match
    words.push(bare + doubleQuoted.replace(ESCAPE, unescape) + singleQuoted.replaceAll("\\'", "'"))
  }
}

/** Bytes as one printable word that `splitArguments` reads back. */
export const quote = (bytes: string) => `"${escapeBytes(bytes)}"`

/** Bytes as they stand between double quotes. */
export function escapeBytes(bytes: string): string {
  return bytes.replace(/["\\]|[^ -~]/g, (byte) => {
    if (byte === '"' || byte === '\\') return `\\${byte}`
    return `\\${ESCAPE_OF.get(byte) ?? `x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`}`
  })
}
