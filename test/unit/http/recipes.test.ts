import { once } from 'node:events'
import express from 'express'
import { expect, onTestFinished, test, vi } from 'vitest'
import { rateLimit } from '../../../src/http/express.js'
import { connect } from '../../../src/index.js'
// On a busy machine, compiling the engine on demand takes longer than connectTimeout.
import '../../../src/server/index.js'
import { codeBlocks } from '../../support/consumer.js'

const MINUTE = 60_000

/** Serves the manual's block that holds `marker`. The clock moves only when the test moves it. */
async function serveRecipe(marker, { edit = (code) => code } = {}) {
  const code = (await codeBlocks('docs/rate-limiting.md', 'js')).find((block) => block.includes(marker))
  vi.useFakeTimers({ toFake: ['Date', 'performance'], now: new Date('2027-03-31T23:00+02:00') })
  const holdfast = connect('memory://')
  const app = express().use((req, _res, next) => ((req.user = req.query), next()))
  const logIn = (req, res) => res.sendStatus(req.query.password === 'right' ? 200 : 401)
  new Function('app', 'limiter', 'rateLimit', 'logIn', edit(code))(app, holdfast.limiter, rateLimit, logIn)
  const server = app.use((_req, res) => res.end()).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => {
    vi.useRealTimers()
    server.close().closeAllConnections()
    return holdfast.close()
  })
  return async (path) => {
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, { method: 'POST' })
    await response.text()
    return { status: response.status, retryAfter: response.headers.get('retry-after') }
  }
}

/** Guesses five times at once, and then every three minutes, for just under 15. */
async function guessesWithin15Minutes(post) {
  const statuses = []
  for (const minutes of [0, 0, 0, 0, 0, 3, 3, 3, 3, 2.99]) {
    vi.advanceTimersByTime(minutes * MINUTE)
    statuses.push((await post('/login')).status)
  }
  return statuses.filter((status) => status === 401).length
}

test('the login recipe allows 5 guesses in 15 minutes, where a token bucket allows 9', async () => {
  expect(await guessesWithin15Minutes(await serveRecipe("'/login'"))).toBe(5)
  const edit = (code) => code.replace(", algorithm: 'sliding-window'", '').replace(", blockFor: '1h'", '')
  expect(await guessesWithin15Minutes(await serveRecipe("'/login'", { edit }))).toBe(9)
})

test('the login recipe counts no success, and locks out for an hour at the sixth attempt', async () => {
  const post = await serveRecipe("'/login'")
  for (let round = 0; round < 5; round++) {
    expect((await post('/login?password=right')).status).toBe(200)
    expect((await post('/login')).status).toBe(401)
  }
  expect(await post('/login')).toEqual({ status: 429, retryAfter: '3600' })
  vi.advanceTimersByTime(59 * MINUTE)
  expect(await post('/login?password=right')).toEqual({ status: 429, retryAfter: '60' })
  vi.advanceTimersByTime(MINUTE)
  expect((await post('/login?password=right')).status).toBe(200)
})

test(
  'the recipe for plans gives 1,000 a month, 100 at once, and nothing for free',
  { timeout: 60_000 },
  async () => {
    const post = await serveRecipe('PLANS')
    async function passesOf(plan) {
      let count = 0
      while ((await post(`/?id=${plan}&plan=${plan}`)).status === 200) count++
      return count
    }
    expect(await post('/?id=free&plan=free')).toEqual({ status: 429, retryAfter: null })
    expect(await passesOf('unlimited')).toBe(100)
    for (let second = 0; second < 10; second++) {
      expect(await passesOf('starter')).toBe(100)
      vi.advanceTimersByTime(1000)
    }
    expect(await post('/?id=starter&plan=starter')).toEqual({ status: 429, retryAfter: '3590' })
    vi.advanceTimersByTime(3_590_000)
    expect(await passesOf('starter')).toBe(100)
  },
)
