import { once } from 'node:events'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { randomBelow, seededRandom } from '../../../src/base/random.js'
import { encodeCommand, plain, Wire } from '../../compat/rig/wire.js'
import { CLI } from '../../support/holdfast-server.js'
import { startServerProcess } from '../../support/redis-server.js'

const MEGABYTE = 2 ** 20
const range = (length, make) => Array.from({ length }, (_, index) => make(index))
const command = (...argv) => encodeCommand(argv.map(String))
const bulk = (text) => `$${text.length}\r\n${text}\r\n`
const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 100 })

async function startOnHeap(megabytes, directives = {}) {
  const program = [process.execPath, `--max-old-space-size=${megabytes}`, CLI, 'server']
  const server = await startServerProcess(program, { appendonly: 'no', ...directives })
  onTestFinished(() => server.stop())
  function dial() {
    const socket = connect(server.port, server.host).on('error', () => undefined)
    onTestFinished(() => void socket.destroy())
    return socket
  }
  const wire = () => new Wire(dial())
  async function call(...argv) {
    const own = wire()
    return own.call(...argv).finally(() => own.close())
  }
  const info = async (field) => new RegExp(`^${field}:(.*)`, 'm').exec(await call('INFO'))?.[1]
  return { ...server, dial, wire, call, info }
}

/** Sends `count` copies of some bytes as fast as they are taken, unless the server closes the connection. */
async function pour(socket, bytes, count) {
  const chunk = Buffer.from(bytes, 'latin1')
  for (let sent = 0; sent < count && !socket.destroyed; sent++)
    await new Promise((resolve) => socket.write(chunk, resolve))
}

/** Sends a request of `head` and then `parts` times `partOf(index)`, each of `width` arguments. */
async function sendLong(socket, head, parts, width, partOf) {
  socket.write(`*${head.length + parts * width}\r\n${head.map(bulk).join('')}`)
  for (let first = 0; first < parts && !socket.destroyed; first += 10_000)
    await pour(socket, range(10_000, (index) => partOf(first + index)).join(''), 1)
}

async function sendSet(socket, key, megabytes) {
  socket.write(`*3\r\n${bulk('SET')}${bulk(key)}$${megabytes * MEGABYTE}\r\n`)
  await pour(socket, 'x'.repeat(MEGABYTE), megabytes)
  socket.write('\r\n')
}

/** Stores values of 10 KB, which live on the heap. */
async function fill(server, megabytes) {
  const wire = server.wire()
  for (let round = 0; round < megabytes; round++) {
    wire.write(range(100, (index) => command('SET', `${round}:${index}`, 'v'.repeat(10_400))).join(''))
    expect(plain((await wire.readMany(100)).at(-1))).toBe('OK')
  }
  wire.close()
}

async function pushItems(server, count) {
  for (let first = 0; first < count; first += 10_000)
    await server.call('RPUSH', 'list', ...range(10_000, (index) => first + index))
}

const isLinkUp = async (replica) => expect(await replica.info('master_link_status')).toBe('up')
const refusal = expect.objectContaining({ message: expect.stringMatching(/^OOM/) })

describe('under a heap of 256 MB', () => {
  test('a frozen replica is dropped', { timeout: 60_000 }, async () => {
    const primary = await startOnHeap(256)
    const replica = await startOnHeap(256, { replicaof: [primary.host, primary.port] })
    await eventually(() => isLinkUp(replica))
    replica.freeze()
    const writer = primary.wire()
    // In small batches, since each is a write of its own to the replica.
    const batch = range(50, (index) => command('SET', index, 'v'.repeat(1024))).join('')
    while (!writer.closed && !primary.output().includes('has gone')) {
      writer.write(batch)
      await writer.readMany(50)
    }
    expect([await writer.call('DBSIZE'), await primary.info('connected_slaves')]).toEqual([50, '0'])
  })

  test.for([
    { head: ['DEL'], parts: 8e6, width: 1, partOf: (index) => bulk(`k${index}`) },
    { head: ['ZADD', 'z'], parts: 2e6, width: 2, partOf: (index) => bulk('1') + bulk(`m${index}`) },
  ])('$head.0 of $parts gets an error', async ({ head, parts, width, partOf }) => {
    const socket = (await startOnHeap(256)).dial()
    const wire = new Wire(socket)
    await sendLong(socket, head, parts, width, partOf)
    expect([plain(await wire.read()), await wire.call('DBSIZE')]).toEqual([refusal, 0])
  })

  test('a transaction of 400 long LRANGEs is answered', async () => {
    const server = await startOnHeap(256)
    await pushItems(server, 100_000)
    const socket = server.dial()
    let tail = ''
    socket.on('data', (chunk) => (tail = (tail + chunk.toString('latin1')).slice(-200)))
    socket.write(`MULTI\r\n${'LRANGE list 0 -1\r\n'.repeat(400)}INCR n\r\nEXEC\r\nQUIT\r\n`)
    await once(socket, 'close')
    expect(tail).toMatch(/-OOM [^\r]*\r\n:1\r\n\+OK\r\n$/)
  })

  test.for([
    ['escapes', (size) => `return "${'\\1'.repeat(size / 2)}"`],
    ['line breaks', (size) => `return [[${'\n'.repeat(size)}]]`],
    ['control bytes', (size) => `return "${'\x01'.repeat(size)}" == KEYS[1]`],
  ])('a Lua literal of 20 MB of %s gets an error', async ([, scriptOf]) => {
    const wire = (await startOnHeap(256)).wire()
    expect((await wire.call('EVAL', scriptOf(20 * MEGABYTE), 0)).message).toMatch(/memory/)
    expect(await wire.call('PING')).toBe('PONG')
  })

  test.for(['yes', 'no'])('what it took it loads, with appendonly %s', async (appendonly) => {
    const server = await startOnHeap(256, { appendonly, save: '3600 1' })
    await fill(server, 140)
    const socket = server.dial()
    const wire = new Wire(socket)
    await sendSet(socket, 'large', 70)
    await sendSet(socket, 'small', 10)
    expect((await wire.readMany(2)).map(plain)).toEqual([refusal, 'OK'])
    await server.kill('SIGTERM')
    await server.start()
    await eventually(async () => expect(await server.call('DBSIZE')).toBe(14_001))
  })

  test('the largest value that it takes reaches a replica, and can be read', async () => {
    const primary = await startOnHeap(256)
    const replica = await startOnHeap(256, { replicaof: [primary.host, primary.port] })
    await eventually(() => isLinkUp(replica))
    const socket = primary.dial()
    const wire = new Wire(socket)
    await sendSet(socket, 'k', 100)
    expect(plain(await wire.read())).toBe('OK')
    await eventually(async () => expect(await replica.call('STRLEN', 'k')).toBe(100 * MEGABYTE))
    expect(await primary.info('sync_full')).toBe('1')
    const reader = replica.dial()
    reader.resume().write('GET k\r\nQUIT\r\n')
    await once(reader, 'close')
    expect(reader.bytesRead).toBe(100 * MEGABYTE + '$104857600\r\n\r\n+OK\r\n'.length)
  })
})

describe('many clients that each hold a little', () => {
  const CLIENTS = 300

  test.for([
    ['half a request', `*20001\r\n${bulk('key').repeat(20_000)}`, bulk('last')],
    ['a transaction', `MULTI\r\n${command('ECHO', 'e'.repeat(5000)).repeat(100)}`],
    ['a reply', command('MGET', ...range(8, () => 'text'))],
  ])('%s', async ([, bytes, ending = '']) => {
    const server = await startOnHeap(128)
    await fill(server, 60)
    await server.call('SETRANGE', 'text', 900_000, 'x')
    const sockets = range(CLIENTS, server.dial)
    await Promise.all(sockets.map((socket) => pour(socket, bytes, 1)))
    await eventually(async () => {
      // A refused request is answered only once it has ended.
      sockets.pop()?.write(ending)
      expect(server.output() + (await server.call('INFO'))).toMatch(/held the most|errorstat_OOM/)
    })
    expect(await server.call('STRLEN', 'text')).toBe(900_001)
  })
})

describe('under a heap of 128 MB', () => {
  test.for(['BGSAVE', 'BGREWRITEAOF'])('data is flushed and written anew during %s', async (save) => {
    const server = await startOnHeap(128)
    await fill(server, 70)
    const wire = server.wire()
    const sets = range(7000, (index) => command('SET', index, 'w'.repeat(10_400)))
    wire.write(`${save}\r\n`)
    if (save === 'BGREWRITEAOF') await wire.read().then(() => wire.write('PING\r\n'))
    wire.write(`FLUSHDB\r\n${sets.join('')}`)
    expect(new Set((await wire.readMany(7002)).slice(1).map(plain))).toEqual(new Set(['OK']))
    if (save === 'BGREWRITEAOF') return
    await eventually(async () => expect(await server.info('rdb_bgsave_in_progress')).toBe('0'))
    await server.kill('SIGKILL')
    await server.start()
    await eventually(async () => expect(await server.call('EXISTS', '0:0', '69:99', '1')).toBe(2))
  })

  test('a function that keeps all it is given is refused in the end', async () => {
    const wire = (await startOnHeap(128)).wire()
    const code =
      "local kept = {} redis.register_function('keep', function(_, args) kept[#kept + 1] = args[1] end)"
    await wire.call('FUNCTION', 'LOAD', `#!lua name=l\n${code}`)
    let reply
    while ((reply = await wire.call('FCALL', 'keep', 0, 'x'.repeat(100_000))) === null);
    expect([reply, await wire.call('FUNCTION', 'FLUSH')]).toEqual([refusal, 'OK'])
  })
})

describe('a replica', () => {
  test('follows after a restart, though its heap has no room for two copies', async () => {
    const primary = await startOnHeap(128)
    await fill(primary, 56)
    const replica = await startOnHeap(128, { replicaof: [primary.host, primary.port], save: '3600 1' })
    await eventually(() => isLinkUp(replica))
    await replica.kill('SIGTERM')
    await primary.call('SET', 'later', 1)
    await replica.start()
    await eventually(() => isLinkUp(replica))
    expect([await replica.call('DBSIZE'), await primary.info('sync_full')]).toEqual([5601, '3'])
  })

  test('gets a value that is larger than the budget and the output limit', async () => {
    const primary = await startOnHeap(128, { 'client-output-buffer-limit': ['replica', '32mb', 0, 0] })
    await primary.call('SETRANGE', 'k', 85 * MEGABYTE, 'x')
    const replica = await startOnHeap(128, { replicaof: [primary.host, primary.port] })
    await eventually(() => isLinkUp(replica))
    expect([await replica.call('STRLEN', 'k'), await primary.info('sync_full')]).toEqual([
      85 * MEGABYTE + 1,
      '1',
    ])
  })

  test('keeps its data when its primary holds more than it ever could', async () => {
    const [primary, replica] = await Promise.all([startOnHeap(128), startOnHeap(48)])
    await fill(primary, 45)
    await replica.call('SET', 'own', 1)
    await replica.call('REPLICAOF', primary.host, primary.port)
    await eventually(() => expect(replica.output()).toMatch(/raise --max-old-space-size/))
    expect(await replica.call('GET', 'own')).toBe('1')
  })
})

/** Each is given a socket that nobody reads, and a whole number from 1 to 100. */
const BURDENS = {
  longValue: (socket, size) => sendSet(socket, 'long', size),
  manyKeys: (socket, size) => sendLong(socket, ['DEL'], size * 10_000, 1, (index) => bulk(`k${index}`)),
  manyMembers: (socket, size) =>
    sendLong(socket, ['ZADD', 'z'], size * 10_000, 2, (index) => bulk('1') + bulk(`m${index}`)),
  endlessRequest: (socket, size) =>
    pour(socket, '*9999999\r\n', 1).then(() => pour(socket, bulk('k'.repeat(1000)).repeat(500), size)),
  openTransaction: (socket, size) =>
    pour(socket, 'MULTI\r\n', 1).then(() =>
      pour(socket, command('ECHO', 'e'.repeat(5000)).repeat(100), size),
    ),
  transactionOfReads: (socket, size) =>
    pour(socket, `MULTI\r\n${'LRANGE list 0 -1\r\n'.repeat(size * 3)}EXEC\r\n`, 1),
  pipelineOfReads: (socket, size) => pour(socket, 'LRANGE list 0 -1\r\nGETRANGE text 0 -1\r\n', size),
  repeatedValue: (socket, size) => pour(socket, command('MGET', ...range(size * 10, () => 'text')), 1),
  scriptReply: (socket, size) =>
    pour(
      socket,
      command(
        'EVAL',
        `local t = {} for i = 1, ${size * 3} do t[i] = redis.call('GET', 'text') end return t`,
        0,
      ),
      1,
    ),
  watches: (socket, size) =>
    sendLong(socket, ['WATCH'], Math.ceil(size / 4) * 10_000, 1, (index) => bulk(`k${index}`)),
  subscriber: (socket) => pour(socket, 'SUBSCRIBE news\r\n', 1),
  monitor: (socket) => pour(socket, 'MONITOR\r\n', 1),
  replica: (socket) => pour(socket, 'REPLCONF capa eof\r\nPSYNC ? -1\r\n', 1),
  publisher: (socket, size) => pour(socket, command('PUBLISH', 'news', 'n'.repeat(200)).repeat(100), size),
}
const SEED = Number(process.env.HOLDFAST_SEED ?? 1)

test.for([128, 256])(
  'under a heap of %i MB, small requests are answered whatever others do',
  { timeout: 90_000 },
  async (heap) => {
    const random = seededRandom(`${SEED} ${heap}`)
    const server = await startOnHeap(heap)
    await pushItems(server, 50_000)
    await server.call('SETRANGE', 'text', 900_000, 'x')
    const probe = server.wire()
    let isOver = false
    async function askThroughout() {
      let asked = 0
      for (; !isOver; await sleep(5)) {
        expect(await probe.call('ECHO', ++asked)).toBe(String(asked))
        expect(await probe.call('LINDEX', 'list', 7)).toBe('7')
      }
      return asked
    }
    async function burden() {
      for (const megabytes of [0, Math.floor(heap * 0.5)]) {
        await server.call('DEL', 'long', 'z')
        await fill(server, megabytes)
        const kinds = Object.values(BURDENS).flatMap((kind) => [kind, kind])
        const sockets = []
        while (kinds.length > 0) {
          const batch = range(4, () => kinds.splice(randomBelow(random, kinds.length), 1)[0])
          const sent = batch.map((kind) =>
            kind(sockets[sockets.push(server.dial()) - 1], 1 + randomBelow(random, 100)),
          )
          // The server stops reading from a client that does not read.
          await Promise.race([Promise.all(sent), sleep(1000)])
        }
        for (const socket of sockets) socket.resetAndDestroy()
        await eventually(async () => expect(await server.info('connected_clients')).toMatch(/^2$/))
      }
    }
    const [asked] = await Promise.all([askThroughout(), burden().finally(() => (isOver = true))])
    expect(asked).toBeGreaterThan(10)
    expect(Number(await server.info('errorstat_OOM').then((text) => text?.split('=')[1]))).toBeGreaterThan(0)
    expect([await probe.call('FLUSHALL'), await probe.call('SET', 'k', 'v')]).toEqual(['OK', 'OK'])
  },
)
