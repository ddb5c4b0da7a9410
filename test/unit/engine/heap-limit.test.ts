import { connect } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { encodeCommand, plain, Wire } from '../../compat/rig/wire.js'
import { CLI } from '../../support/holdfast-server.js'
import { startServerProcess } from '../../support/redis-server.js'
import { range } from './harness.js'

const HEAP_MEGABYTES = 48
const VALUE = 'v'.repeat(1000)

test('with no maxmemory, a server on a small heap refuses writes and lives', async () => {
  const command = [process.execPath, `--max-old-space-size=${HEAP_MEGABYTES}`, CLI, 'server']
  const server = await startServerProcess(command, { appendonly: 'no' })
  onTestFinished(() => server.stop())
  const wire = new Wire(connect(server.port, server.host))
  onTestFinished(() => wire.close())

  let last
  for (let megabytes = 0; megabytes < 2 * HEAP_MEGABYTES && !(last instanceof Error); megabytes++) {
    wire.write(range(1000, (i) => encodeCommand(['SET', `${megabytes}:${i}`, VALUE])).join(''))
    last = plain((await wire.readMany(1000)).at(-1))
  }
  expect(last.message).toMatch(/^OOM/)
  expect(await wire.call('DBSIZE')).toBeGreaterThan(10_000)
  expect([await wire.call('FLUSHALL'), await wire.call('SET', 'k', 'v')]).toEqual(['OK', 'OK'])
})
