import { connect } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { startHoldfast } from '../support/holdfast-server.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'
import { plain, Wire } from './rig/wire.js'

const CALLS = 500
const servers = [
  ['holdfast server', startHoldfast],
  ...(has('redis-server') ? [['redis-server', startRedis]] : []),
]

test.each(servers)('TIME in %s follows the wall clock to the microsecond', async (_, start) => {
  const server = await start()
  onTestFinished(() => server.stop())
  const wire = new Wire(connect(server.port, server.host))
  onTestFinished(() => wire.close())

  const before = Date.now()
  wire.write('TIME\r\n'.repeat(CALLS))
  const times = (await wire.readMany(CALLS))
    .map(plain)
    .map(([seconds, micros]) => seconds * 1e6 + Number(micros))
  const bounded = [before * 1000, ...times, (Date.now() + 1) * 1000]
  expect(bounded).toEqual(bounded.toSorted((a, b) => a - b))
  expect(new Set(times.map((time) => time % 1000)).size).toBeGreaterThan(10)
})
