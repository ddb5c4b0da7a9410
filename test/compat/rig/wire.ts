// A RESP reader of the tests' own: a fault in the engine's codec must not be able to hide itself.

/** One reply as it was on the wire: its type byte, and its text, its items, or `null` for a length of -1. */
export interface Reply {
  type: string
  value: string | Reply[] | null
}

const REPLY_TIMEOUT_MS = 15_000
const ITEMS_PER_ENTRY = { '*': 1, '~': 1, '>': 1, '%': 2, '|': 2 }
const LENGTH_PREFIXED = '$=!'

/** Reads one reply from latin1 text. Gives `[reply, end]`, or `undefined` while it is incomplete. */
export function readReply(text: string, start = 0): [Reply, number] | undefined {
  const lineEnd = text.indexOf('\r\n', start)
  if (lineEnd < 0) return undefined
  const type = text[start]
  const line = text.slice(start + 1, lineEnd)
  let end = lineEnd + 2
  if (!LENGTH_PREFIXED.includes(type) && !(type in ITEMS_PER_ENTRY)) return [{ type, value: line }, end]
  if (line === '-1') return [{ type, value: null }, end]
  if (!/^(0|[1-9]\d*)$/.test(line)) throw new Error(`Not a RESP length: ${JSON.stringify(type + line)}`)

  if (LENGTH_PREFIXED.includes(type)) {
    const valueEnd = end + Number(line)
    if (text.length < valueEnd + 2) return undefined
    if (!text.startsWith('\r\n', valueEnd)) throw new Error('A bulk string is longer than announced')
    return [{ type, value: text.slice(end, valueEnd) }, valueEnd + 2]
  }
  const value = []
  while (value.length < Number(line) * ITEMS_PER_ENTRY[type]) {
    const item = readReply(text, end)
    if (item === undefined) return undefined
    value.push(item[0])
    end = item[1]
  }
  return [{ type, value }, end]
}

/** A reply on one line. Different replies never look the same. */
export function show({ type, value }: Reply): string {
  if (value === null) return `${type}-1`
  if (Array.isArray(value)) return `${type}[${value.map(show).join(', ')}]`
  return type + (LENGTH_PREFIXED.includes(type) ? JSON.stringify(value) : value)
}

/** A reply as plain JavaScript, for a test that goes on to use it. */
export function plain({ type, value }: Reply) {
  if (Array.isArray(value)) return value.map(plain)
  if (type === '_') return null
  if (type === '-' || type === '!') return new Error(value)
  return type === ':' ? Number(value) : value
}

export function encodeCommand(args: string[]) {
  return `*${args.length}\r\n${args.map((arg) => `$${arg.length}\r\n${arg}\r\n`).join('')}`
}

/** A connection to either server. All text is latin1, one character a byte. */
export class Wire {
  closed = false
  #stream
  #unread = ''
  #wake = () => {}

  constructor(stream) {
    this.#stream = stream
    stream.on('data', (chunk) => {
      this.#unread += chunk.toString('latin1')
      this.#wake()
    })
    for (const event of ['end', 'close', 'error']) {
      stream.on(event, () => {
        this.closed = true
        this.#wake()
      })
    }
  }

  write(bytes: string) {
    this.#stream.write(Buffer.from(bytes, 'latin1'))
  }

  /** The next reply. A connection that has ended reads as a reply of the type `closed`. */
  async read(): Promise<Reply> {
    for (;;) {
      const next = readReply(this.#unread)
      if (next !== undefined) {
        this.#unread = this.#unread.slice(next[1])
        return next[0]
      }
      if (this.closed) return { type: 'closed', value: '' }
      await this.#moreBytes()
    }
  }

  async readMany(count: number) {
    const replies = []
    while (replies.length < count) replies.push(await this.read())
    return replies
  }

  async call(...args) {
    this.write(encodeCommand(args.map(String)))
    return plain(await this.read())
  }

  close() {
    this.#stream.destroy()
  }

  #moreBytes() {
    return new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error('No reply came')), REPLY_TIMEOUT_MS)
      this.#wake = () => {
        clearTimeout(timer)
        resolve()
      }
    })
  }
}
