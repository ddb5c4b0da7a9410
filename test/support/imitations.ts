// What hosted services, proxies and networks do to a connection, as streams to put before a server.
import { Duplex } from 'node:stream'
import { slotOfBytes } from '../../src/base/key-slot.js'
import { FrameSplitter, wordsOf } from '../../src/testing/frames.js'

const isScript = ([name]) => /^eval(sha)?$/i.test(name)
const frameOf = (words) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`

/** Passes for a socket to `server`. `up` and `down` get each chunk as latin1 text, and a function to send it on. */
function before(server, { up, down }) {
  const stream = new Duplex({
    read() {},
    write(chunk, _, done) {
      up(chunk.toString('latin1'), (bytes) => server.writable && server.write(bytes, 'latin1'))
      done()
    },
    final: (done) => (server.end(), done()),
    destroy: (error, done) => (server.destroy(), done(error)),
  })
  server.on('data', (chunk) => down(chunk.toString('latin1'), (bytes) => stream.push(bytes, 'latin1')))
  server.once('connect', () => Object.assign(stream, { connecting: false }).emit('connect'))
  server.on('error', () => {}).on('close', () => stream.destroy(server.errored ?? undefined))
  if (server.destroyed) stream.destroy(server.errored ?? undefined)
  return Object.assign(stream, { connecting: server.connecting, setNoDelay() {}, setKeepAlive() {} })
}

/**
 * `refuse(words)` may give an error for a request, which then does not run. `rewrite(frame, words)` may change its reply.
 */
export function imitate(server, { refuse = () => undefined, rewrite = (frame) => frame }) {
  const [requests, replies, asked] = [new FrameSplitter(), new FrameSplitter(), []]
  function forward(frame) {
    const words = wordsOf(frame)
    const error = refuse(words)
    // A confirmation is a push, or looks like a message.
    if (!/subscribe$/i.test(words[0])) asked.push({ words, error })
    return error ? frameOf(['PING']) : frame
  }
  function answer(frame) {
    if (frame.startsWith('>') || asked.length === 0) return frame
    const { words, error } = asked.shift()
    return error ? `-${error}\r\n` : rewrite(frame, words)
  }
  return before(server, {
    up: (chunk, send) => send(requests.split(chunk).map(forward).join('')),
    down: (chunk, send) => send(replies.split(chunk).map(answer).join('')),
  })
}

/** Changes the text of each reply to INFO. */
export const rewritingInfo =
  (change) =>
  (frame, [name]) => {
    if (name.toUpperCase() !== 'INFO' || frame.startsWith('-')) return frame
    const text = change(frame.slice(frame.indexOf('\n') + 1, -2))
    return `${frame[0]}${text.length}\r\n${text}\r\n`
  }

/** As clustered Redis Enterprise does behind its one address. */
export function scriptsAcrossSlots(words) {
  if (/^cluster$/i.test(words[0])) return "ERR unknown command 'CLUSTER'"
  const keys = isScript(words) ? words.slice(3, 3 + Number(words[2])) : []
  return new Set(keys.map(slotOfBytes)).size > 1
    ? "CROSSSLOT Keys in request don't hash to the same slot"
    : undefined
}

/** As Dragonfly does with the floats of Lua 5.4: a script's numbers leave as doubles, which ioredis makes text. */
export function numbersAsDoubles(frame, words) {
  if (!isScript(words)) return frame
  let rewritten = ''
  for (let at = 0; at < frame.length;) {
    const lineEnd = frame.indexOf('\r\n', at) + 2
    const size = frame[at] === '$' ? Number(frame.slice(at + 1, lineEnd)) : -1
    const end = size < 0 ? lineEnd : lineEnd + size + 2
    const digits = frame.slice(at + 1, lineEnd - 2)
    rewritten += frame[at] === ':' ? `$${digits.length}\r\n${digits}\r\n` : frame.slice(at, end)
    at = end
  }
  return rewritten
}

/** Lets so many bytes a second pass each way. */
export function throttle(server, bytesPerSecond) {
  const STEP_MS = 10
  function lane() {
    let queued = ''
    return (chunk, send) => {
      const isIdle = queued === ''
      queued += chunk
      function pass() {
        const bytes = queued.slice(0, (bytesPerSecond * STEP_MS) / 1000)
        queued = queued.slice(bytes.length)
        if (queued !== '' && !server.destroyed) setTimeout(pass, STEP_MS)
        send(bytes)
      }
      if (isIdle) setTimeout(pass, STEP_MS)
    }
  }
  return before(server, { up: lane(), down: lane() })
}
