import { connect } from 'node:net'
import { Readable } from 'node:stream'
import { ask } from '../../support/ask.js'

const BATCH = 1000
const REPLY_BYTES = '+OK\r\n'.length

/** Sixteen bytes each. The keys are those that `redis-benchmark -r` asks for. */
const numbered = (prefix, number) => `${prefix}:${String(number).padStart(12, '0')}`

function* batchesOf(count, options) {
  for (let first = 0; first < count; first += BATCH) {
    let batch = ''
    for (let number = first; number < Math.min(first + BATCH, count); number++) {
      const argv = ['SET', numbered('key', number), numbered('val', number), ...options]
      batch += `*${argv.length}\r\n`
      for (const word of argv) batch += `$${word.length}\r\n${word}\r\n`
    }
    yield batch
  }
}

/** Sets the first `count` small keys, with SET's `options`. On a bare socket, as a client takes many times as long. */
export async function fill(server, count, ...options) {
  const socket = connect(server.port, server.host)
  Readable.from(batchesOf(count, options.map(String))).pipe(socket, { end: false })
  let missingBytes = count * REPLY_BYTES
  for await (const replies of socket) if ((missingBytes -= replies.length) <= 0) break
  const size = await ask(server, 'DBSIZE')
  if (size !== count) throw new Error(`${server.url} holds ${size} keys of ${count}`)
}
