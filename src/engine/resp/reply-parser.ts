import { parseDouble } from '../numbers/doubles.js'
import { parseInt64, parseInteger } from '../numbers/integers.js'
import { ByteQueue } from './byte-queue.js'
import {
  bigNumber,
  double,
  map,
  NULL_ARRAY,
  push,
  type Reply,
  ReplyError,
  set,
  status,
  verbatim,
} from './reply.js'
import { ProtocolError } from './request-parser.js'

const LF = 10
const LONGEST_LINE = 64 * 1024
const DEEPEST_NESTING = 128

interface OpenAggregate {
  readonly items: Reply[]
  readonly length: number
  readonly finish: (items: Reply[]) => Reply
}

/** Reads the replies of another server, in RESP2 or RESP3. */
export class ReplyParser {
  private readonly input = new ByteQueue()
  private readonly open: OpenAggregate[] = []
  private bulk: { length: number; isVerbatim: boolean } | undefined

  push(chunk: Buffer): void {
    this.input.push(chunk)
  }

  /** The next whole reply, or `undefined` until more bytes come. Throws `ProtocolError`. */
  next(): Reply | undefined {
    for (;;) {
      const { taken } = this.input
      let reply = this.bulk ? this.readBulk(this.bulk.length, this.bulk.isVerbatim) : this.readLine()
      if (this.input.taken === taken) return undefined
      while (reply !== undefined) {
        const parent = this.open.at(-1)
        if (parent === undefined) return reply
        if (parent.items.push(reply) < parent.length) break
        this.open.pop()
        reply = parent.finish(parent.items)
      }
    }
  }

  /** The bytes after the last reply, for when the stream goes on in another format. */
  takeRest(): Buffer {
    return this.input.takeRest()
  }

  private readBulk(length: number, isVerbatim: boolean): Reply | undefined {
    if (this.input.length < length + 2) return undefined
    const text = this.input.text(0, length)
    this.input.skip(length + 2)
    this.bulk = undefined
    return isVerbatim ? verbatim(text.slice(4), text.slice(0, 3)) : text
  }

  private readLine(): Reply | undefined {
    const end = this.input.find(LF)
    if (end < 0) {
      if (this.input.length > LONGEST_LINE) throw new ProtocolError('too long a line in a reply')
      return undefined
    }
    const line = this.input.text(0, end).replace(/\r$/, '')
    this.input.skip(end + 1)
    // A primary sends bare newlines to keep the link alive while it prepares a snapshot.
    return line === '' ? undefined : this.interpret(line.charAt(0), line.slice(1))
  }

  private interpret(type: string, text: string): Reply | undefined {
    switch (type) {
      case '+':
        return status(text)
      case '-':
        return new ReplyError(text)
      case ':':
        return Number.isSafeInteger(integerOf(text)) ? Number(text) : parseInt64(text)
      case ',':
        return double(parseDouble(text) ?? NaN)
      case '(':
        return bigNumber(text)
      case '#':
        return text === 't'
      case '_':
        return null
      case '$':
      case '=':
        if (text === '-1') return null
        this.bulk = { length: integerOf(text, 0), isVerbatim: type === '=' }
        return undefined
      case '*':
        return text === '-1' ? NULL_ARRAY : this.openAggregate(integerOf(text, 0), (items) => items)
      case '%':
        return this.openAggregate(2 * integerOf(text, 0), map)
      case '~':
        return this.openAggregate(integerOf(text, 0), set)
      case '>':
        return this.openAggregate(integerOf(text, 0), push)
      default:
        throw new ProtocolError(`unknown reply type ${JSON.stringify(type)}`)
    }
  }

  private openAggregate(length: number, finish: OpenAggregate['finish']): Reply | undefined {
    if (length === 0) return finish([])
    if (this.open.push({ items: [], length, finish }) > DEEPEST_NESTING) {
      throw new ProtocolError('too deeply nested a reply')
    }
    return undefined
  }
}

function integerOf(text: string, least = -Infinity): number {
  const value = parseInteger(text)
  if (value === undefined || value < least) throw new ProtocolError('invalid number in a reply')
  return value
}
