import { connect } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { encodeCommand, plain, Wire } from '../../compat/rig/wire.js'
import { CLI } from '../../support/holdfast-server.js'
import { startServerProcess } from '../../support/redis-server.js'
import { range } from './harness.js'

const HEAP_MEGABYTES = 48
const VALUE = 'v'.repeat(1000)

async function connectToSmallServer() {
  const command = [process.execPath, `--max-old-space-size=${HEAP_MEGABYTES}`, CLI, 'server']
  const server = await startServerProcess(command, { appendonly: 'no' })
  onTestFinished(() => server.stop())
  const wire = new Wire(connect(server.port, server.host))
  onTestFinished(() => wire.close())
  return { server, wire }
}

test('with no maxmemory, a server on a small heap refuses writes and lives', async () => {
  const { wire } = await connectToSmallServer()
  let last
  for (let megabytes = 0; megabytes < 2 * HEAP_MEGABYTES && !(last instanceof Error); megabytes++) {
    wire.write(range(1000, (i) => encodeCommand(['SET', `${megabytes}:${i}`, VALUE])).join(''))
    last = plain((await wire.readMany(1000)).at(-1))
  }
  expect(last.message).toMatch(/^OOM/)
  expect(await wire.call('DBSIZE')).toBeGreaterThan(10_000)
  expect([await wire.call('FLUSHALL'), await wire.call('SET', 'k', 'v')]).toEqual(['OK', 'OK'])
})

test('a server that is full of data refuses endless watches, subscriptions and scripts, and lives', async () => {
  const { wire } = await connectToSmallServer()
  const sendUntilRefused = async (commandOf, perRound) => {
    for (let sent = 0; ; sent += perRound) {
      wire.write(range(perRound, (i) => encodeCommand(commandOf(String(sent + i)))).join(''))
      const refusal = (await wire.readMany(perRound)).map(plain).find((reply) => reply instanceof Error)
      if (refusal) return refusal.message
    }
  }
  expect(await sendUntilRefused((n) => ['SET', n, VALUE.repeat(10)], 100)).toMatch(/^OOM/)
  for (const commandOf of [
    (n) => ['WATCH', n],
    (n) => ['PSUBSCRIBE', n],
    (n) => ['EVAL', `return ${n}`, '0'],
  ]) {
    expect(await sendUntilRefused(commandOf, 500)).toMatch(/^OOM no room/)
    expect(await wire.call('RESET')).toBe('RESET')
  }
})

test('a reply of a million items does not fill the heap, and a copy that would is refused', async () => {
  const { server, wire } = await connectToSmallServer()
  const socket = connect(server.port, server.host)
  socket.write('SADD one m\r\nSRANDMEMBER one -1000000\r\nQUIT\r\n')
  expect((await buffer(socket)).length).toBe(':1\r\n*1000000\r\n+OK\r\n'.length + 1e6 * '$1\r\nm\r\n'.length)

  // About 13 MB of members beside 15 MB of other data, which is just within the limit.
  await wire.call('SETRANGE', 'other', 15 * 2 ** 20, 'x')
  for (let first = 0; first < 70_000; first += 5000) {
    expect(await wire.call('SADD', 'k', ...range(5000, (i) => String(first + i).padEnd(150)))).toBe(5000)
  }
  for (const command of [
    'COPY k c',
    'SUNIONSTORE c k',
    'ZUNION 1 k',
    'ZINTERSTORE c 1 k',
    'SORT_RO k ALPHA',
  ]) {
    expect(String(await wire.call(...command.split(' '))), command).toMatch(/OOM the result/)
  }
})
