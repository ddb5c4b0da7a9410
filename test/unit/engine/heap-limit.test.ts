import { connect } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { encodeCommand, plain, Wire } from '../../compat/rig/wire.js'
import { CLI } from '../../support/holdfast-server.js'
import { startServerProcess } from '../../support/redis-server.js'
import { range } from './harness.js'

const HEAP_MEGABYTES = 48
const MEMBERS = 400_000
const VALUE = 'v'.repeat(1000)

async function connectToSmallServer() {
  const command = [process.execPath, `--max-old-space-size=${HEAP_MEGABYTES}`, CLI, 'server']
  const server = await startServerProcess(command, { appendonly: 'no', 'lua-time-limit': 0 })
  onTestFinished(() => server.stop())
  const wire = new Wire(connect(server.port, server.host))
  onTestFinished(() => wire.close())
  return wire
}

test('with no maxmemory, a server on a small heap refuses writes and lives', async () => {
  const wire = await connectToSmallServer()
  let last
  for (let megabytes = 0; megabytes < 2 * HEAP_MEGABYTES && !(last instanceof Error); megabytes++) {
    wire.write(range(1000, (i) => encodeCommand(['SET', `${megabytes}:${i}`, VALUE])).join(''))
    last = plain((await wire.readMany(1000)).at(-1))
  }
  expect(last.message).toMatch(/^OOM/)
  expect(await wire.call('DBSIZE')).toBeGreaterThan(10_000)
  expect([await wire.call('FLUSHALL'), await wire.call('SET', 'k', 'v')]).toEqual(['OK', 'OK'])
})

test('a nearly full server lists a huge key, and refuses to work on a copy of it', async () => {
  const wire = await connectToSmallServer()
  const fill = "for i = 1, ARGV[1] do redis.call('sadd', 'k', 'member:' .. i) end"
  expect(await wire.call('EVAL', fill, 0, MEMBERS)).toBe(null)

  for (const command of [
    'COPY k c',
    'SUNIONSTORE c k',
    'ZUNION 1 k',
    'ZINTERSTORE c 1 k',
    'SORT_RO k ALPHA',
  ]) {
    expect(String(await wire.call(...command.split(' '))), command).toMatch(/OOM the result/)
  }
  wire.write('SMEMBERS k\r\nPING\r\n')
  expect((await wire.readMany(2)).map(({ value }) => value.length)).toEqual([MEMBERS, 'PONG'.length])
})
