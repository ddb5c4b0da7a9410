import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { ROOT } from '../support/consumer.js'
import { startPostgres } from '../support/postgres.js'
import { startProcess } from '../support/processes.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'

// Never the servers that the developer's own environment names.
const optionsWith = (urls) => ({
  cwd: ROOT,
  env: { ...process.env, DATABASE_URL: undefined, REDIS_URL: undefined, PORT: '0', ...urls },
})

async function expectTour(description, urls?) {
  const options = { ...optionsWith(urls), timeout: 110_000 }
  const { stdout } = await promisify(execFile)(process.execPath, ['examples/shop/tour.js'], options)
  const lines = stdout.split('\n').map((line) => line.split(/ {2,}/))
  const row = (start) => lines.find(([scene]) => scene.startsWith(start)).slice(1)
  const lastNumber = (cell) => Number(cell.match(/\d+/g).at(-1))

  expect(stdout).toContain(description)
  expect(lastNumber(row('200 reads')[0])).toBeGreaterThan(1)
  expect(row('200 reads')[1]).toBe('200 served, 1 query')
  expect(row('10 price changes')).toEqual(['10 stale reads', '0 stale reads'])
  expect(row('A price changed')).toEqual(['the old price', 'the new price'])
  expect(lastNumber(row('50 buyers')[0])).toBeGreaterThan(10)
  expect(row('50 buyers')[1]).toBe('10 sold')
  expect(row('100 logins')).toEqual(['100 × 200, 0 × 429', '5 × 200, 95 × 429'])
  expect(row('300 reads')[0]).toBe('300 × 404, 300 queries')
  expect(row('300 reads')[1]).toMatch(/^300 × 404, 1?\d quer/)
}

test('the tour runs with nothing installed', { timeout: 120_000 }, () =>
  expectTour('PGlite and the bundled engine'),
)

describe.runIf(has('redis-server') && has('postgres'))('on PostgreSQL and Redis', () => {
  let servers, urls
  beforeAll(async () => {
    servers = await Promise.all([startPostgres(), startRedis()])
    urls = { DATABASE_URL: servers[0].url, REDIS_URL: servers[1].url }
  })
  afterAll(() => Promise.all(servers.map((server) => server.stop())))

  async function startShop() {
    const options = { ...optionsWith(urls), ready: /The shop is at \S+,/ }
    const shop = await startProcess(process.execPath, ['examples/shop/serve.js'], options)
    onTestFinished(() => shop.kill())
    const [url] = shop.output().match(/http:[^,]+/)
    const headers = { 'content-type': 'application/json' }
    const request = (method, path, body?) =>
      fetch(url + path, { method, headers, body: JSON.stringify(body) })
    return { ...shop, request }
  }

  test('the tour counts the same', { timeout: 120_000 }, () => expectTour('PostgreSQL and Redis', urls))

  test("two serving shops see each other's writes, refuse bad input, and end cleanly", async () => {
    const [one, two] = await Promise.all([startShop(), startShop()])
    const teapot = async () => (await two.request('GET', '/products/teapot')).json()

    expect(await teapot()).toEqual({ error: 'No such product' })
    await one.request('PUT', '/products/teapot', { name: 'Teapot', price: 1500, stock: 1 })
    expect(await teapot()).toMatchObject({ price: 1500 })
    await one.request('PUT', '/products/teapot/price', { price: 900 })
    expect(await teapot()).toMatchObject({ price: 900 })

    const sales = await Promise.all([one, two].map((shop) => shop.request('POST', '/products/teapot/orders')))
    expect(sales.map(({ status }) => status).sort()).toEqual([201, 409])
    expect((await one.request('PUT', '/products/teapot/price', { price: '9' })).status).toBe(400)
    expect((await one.request('POST', '/login')).status).toBe(400)

    const metrics = await (await one.request('GET', '/metrics')).text()
    expect(metrics).toMatch(/^holdfast_lock_hold_duration_count\b.* 1$/m)
    expect(await (await two.request('GET', '/metrics')).text()).toMatch(
      /^holdfast_cache_load_duration_count\{holdfast_cache_name="product"/m,
    )

    await one.kill('SIGTERM')
    expect(await one.exited).toEqual([0, null])
  })
})
