import { formatDouble } from '../numbers/doubles.js'
import { isArrayReply, OK, type Protocol, type Reply, type TaggedReply } from './reply.js'

/** Takes a reply piece by piece, since a whole one may be longer than a string can be. */
export interface Sink {
  append(bytes: string): void
}

const LINE_BREAKS = /[\r\n]/g
/** A longer value is passed on as it is stored, so that a reply which repeats it does not fill the heap with copies. */
const LONGEST_JOINED_BULK = 64 * 1024
const BULK_HEADERS = Array.from({ length: 256 }, (_, length) => `$${length}\r\n`)
const LINE_END_AND_BULK_HEADERS = BULK_HEADERS.map((header) => `\r\n${header}`)

export function writeReply(sink: Sink, reply: Reply, protocol: Protocol): void {
  if (typeof reply === 'string') writeBulk(sink, reply)
  else if (reply === OK) sink.append('+OK\r\n')
  else if (typeof reply === 'number' || typeof reply === 'bigint') sink.append(`:${reply}\r\n`)
  else if (reply === null) sink.append(protocol === 3 ? '_\r\n' : '$-1\r\n')
  else if (typeof reply === 'boolean')
    sink.append(protocol === 3 ? `#${reply ? 't' : 'f'}\r\n` : `:${+reply}\r\n`)
  else if (isArrayReply(reply)) writeAll(sink, `*${reply.length}\r\n`, reply, protocol)
  else if (protocol === 3) writeResp3(sink, reply)
  else writeResp2(sink, reply)
}

function writeBulk(sink: Sink, bytes: string): void {
  if (bytes.length < BULK_HEADERS.length) sink.append(BULK_HEADERS[bytes.length]! + bytes + '\r\n')
  else if (bytes.length <= LONGEST_JOINED_BULK) sink.append(`$${bytes.length}\r\n${bytes}\r\n`)
  else writeApart(sink, `$${bytes.length}\r\n`, bytes)
}

/** For text that may be as long as a string can be, so that nothing can be joined to it. */
function writeApart(sink: Sink, header: string, bytes: string): void {
  sink.append(header)
  sink.append(bytes)
  sink.append('\r\n')
}

function writeAll(sink: Sink, header: string, items: readonly Reply[], protocol: Protocol): void {
  sink.append(header)
  // A list's cost lies in the number of pieces joined, so a short string's line end waits for the next header.
  let owesLineEnd = false
  for (const item of items) {
    if (typeof item === 'string' && item.length < BULK_HEADERS.length) {
      sink.append((owesLineEnd ? LINE_END_AND_BULK_HEADERS : BULK_HEADERS)[item.length]! + item)
      owesLineEnd = true
    } else {
      if (owesLineEnd) sink.append('\r\n')
      owesLineEnd = false
      writeReply(sink, item, protocol)
    }
  }
  if (owesLineEnd) sink.append('\r\n')
}

function writeResp2(sink: Sink, reply: TaggedReply): void {
  switch (reply.kind) {
    case 'status':
      return writeApart(sink, '+', reply.text.replace(LINE_BREAKS, ' '))
    case 'error':
      return writeApart(sink, '-', reply.message.replace(LINE_BREAKS, ' '))
    case 'double':
      return writeBulk(sink, reply.digits ?? formatDouble(reply.value))
    case 'bignumber':
    case 'verbatim':
      return writeBulk(sink, reply.text)
    case 'map':
    case 'set':
    case 'pairs':
    case 'push':
      return writeReply(sink, reply.items, 2)
    case 'sequence':
      return writeAll(sink, '', reply.items, 2)
    case 'attribute':
      return writeReply(sink, reply.reply, 2)
    case 'null-array':
      return sink.append('*-1\r\n')
    case 'none':
      return
  }
}

function writeResp3(sink: Sink, reply: TaggedReply): void {
  switch (reply.kind) {
    case 'double':
      return sink.append(`,${reply.digits ?? formatDouble(reply.value)}\r\n`)
    case 'bignumber':
      return writeApart(sink, '(', reply.text)
    case 'verbatim':
      return writeApart(sink, `=${reply.text.length + 4}\r\n${reply.format}:`, reply.text)
    case 'map':
      return writeAll(sink, `%${reply.items.length / 2}\r\n`, reply.items, 3)
    case 'set':
      return writeAll(sink, `~${reply.items.length}\r\n`, reply.items, 3)
    case 'push':
      return writeAll(sink, `>${reply.items.length}\r\n`, reply.items, 3)
    case 'sequence':
      return writeAll(sink, '', reply.items, 3)
    case 'pairs':
      sink.append(`*${reply.items.length / 2}\r\n`)
      return reply.items.forEach((item, index) => {
        if (index % 2 === 0) sink.append('*2\r\n')
        writeReply(sink, item, 3)
      })
    case 'attribute':
      writeAll(sink, `|${reply.items.length / 2}\r\n`, reply.items, 3)
      return writeReply(sink, reply.reply, 3)
    case 'null-array':
      return sink.append('_\r\n')
    default:
      return writeResp2(sink, reply)
  }
}

export function encodeReply(reply: Reply, protocol: Protocol): string {
  let encoded = ''
  writeReply({ append: (bytes) => (encoded += bytes) }, reply, protocol)
  return encoded
}

export function encodeCommand(argv: readonly string[]): string {
  let encoded = `*${argv.length}\r\n`
  for (const argument of argv) encoded += `$${argument.length}\r\n${argument}\r\n`
  return encoded
}
