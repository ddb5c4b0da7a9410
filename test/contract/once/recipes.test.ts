import { once as onceEmitted } from 'node:events'
import { readFileSync } from 'node:fs'
import express from 'express'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED } from '../lock/subjects.js'
import { connect } from './support.js'

const MANUAL = readFileSync(new URL('../../../docs/once.md', import.meta.url), 'utf8')
const HOUR_MS = 3_600_000

/** Runs the manual's own code under a heading. */
function follow(heading, scope) {
  const [, code] = /```js\n([^]*?)```/.exec(MANUAL.slice(MANUAL.indexOf(`### ${heading}`)))
  new Function(...Object.keys(scope), code)(...Object.values(scope))
}

contract(
  'the payment endpoint charges once for each user and key',
  { realTime: true, only: ['engine', 'redis'] },
  async (world) => {
    const charges = []
    const app = express().use((req, _, next) => ((req.user = { id: req.get('User') }), next()))
    follow('A payment endpoint', {
      ...{ app, express, once: (await connect(world)).once },
      findCharge: async (key) => charges.find((charge) => charge.key === key),
      async createCharge(key, { cents }) {
        charges.push({ key, cents, id: charges.length })
        if (cents === 13) throw new Error('The provider charged, and its reply was lost')
        return charges.at(-1)
      },
    })
    const server = app.listen(0, '127.0.0.1')
    world.defer(() => server.close().closeAllConnections())
    await onceEmitted(server, 'listening')
    async function pay(user, key, cents) {
      const headers = { User: user, 'Idempotency-Key': key, 'Content-Type': 'application/json' }
      const url = `http://127.0.0.1:${server.address().port}/payments`
      const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify({ cents }) })
      return response.ok ? `charge ${(await response.json()).id}` : response.status
    }

    expect(await Promise.all([1, 2, 3].map(() => pay('ada', 'a', 10)))).toEqual(Array(3).fill('charge 0'))
    expect([await pay('bob', 'a', 10), await pay('ada', 'a', 11), await pay('ada', '', 10)]).toEqual([
      'charge 1',
      422,
      400,
    ])
    expect([await pay('ada', 'b', 13), await pay('ada', 'b', 13)]).toEqual([500, 'charge 2'])
    expect(charges).toHaveLength(3)
  },
)

contract(
  'the hourly job runs in each of 100 hours, once, on replicas with early and late timers',
  TIMED,
  async (world) => {
    const [runs, errors, ticks] = [[], [], []]
    for (const skewMs of [-400, 400]) {
      follow('A job once a period', {
        once: (await connect(world)).once,
        Date: { now: () => Date.now() + skewMs },
        setInterval: (tick) => ticks.push(tick),
        // A mailer's reply is seldom a value that can be stored.
        sendReport: async (hour) => (runs.push(hour), new Response()),
        log: { error: (error) => errors.push(error) },
      })
    }
    const first = Math.ceil(Date.now() / HOUR_MS) + 1
    const hours = Array.from({ length: 100 }, (_, index) => first + index)
    // Only the ticks around the full hour can differ from each other.
    for (const hour of hours) {
      const jitterMs = Math.round(2000 * world.random.fraction()) - 1000
      for (const minute of [0, 1]) {
        world.skip(hour * HOUR_MS + minute * 60_000 + jitterMs - Date.now())
        for (const tick of minute === 0 ? ticks : [ticks[hour % 2]]) tick()
        await world.sleep(100)
      }
    }
    expect([runs.filter((hour) => hour >= first), errors]).toEqual([hours, []])
  },
)

contract('the leader relays alone, and another takes over when it closes', TIMED, async (world) => {
  const apps = [await connect(world), await connect(world)]
  const relayed = []
  for (const [index, holdfast] of apps.entries()) {
    const relayOutbox = () => (relayed.push(index), world.sleep(100))
    follow('A leader', { holdfast, lock: holdfast.lock, relayOutbox, log: console })
    await world.sleep('1s')
  }
  await apps[0].close()
  await world.sleep('1s')
  expect(relayed.join('')).toMatch(/^0{20,22}1{9,11}$/)
  await apps[1].close()
})
