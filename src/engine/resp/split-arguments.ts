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

function spell(byte: number): string {
  const character = String.fromCharCode(byte)
  if (character === '"' || character === '\\') return `\\${character}`
  if (character >= ' ' && character <= '~') return character
  return `\\${ESCAPE_OF.get(character) ?? `x${byte.toString(16).padStart(2, '0')}`}`
}

const LONGEST_SPELLING = 4
const SPELLINGS = Array.from({ length: 256 }, (_, byte) => spell(byte))
const SPELLING_LENGTHS = Uint8Array.from(SPELLINGS, (text) => text.length)
/** Each spelling as one word, so that a byte costs one store. The next store overwrites the padding. */
const SPELLING_WORDS = Int32Array.from(SPELLINGS, (text) =>
  Buffer.from(text.padEnd(LONGEST_SPELLING)).readInt32LE(),
)

/** Bytes as they stand between double quotes. */
export function escapeBytes(bytes: string): string {
  if (!/[^ !#-[\]-~]/.test(bytes)) return bytes
  const escaped = Buffer.allocUnsafe(bytes.length * LONGEST_SPELLING)
  const view = new DataView(escaped.buffer, escaped.byteOffset, escaped.length)
  let length = 0
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes.charCodeAt(at) & 0xff
    view.setInt32(length, SPELLING_WORDS[byte]!, true)
    length += SPELLING_LENGTHS[byte]!
  }
  return escaped.toString('latin1', 0, length)
}
