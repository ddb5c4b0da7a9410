// The manual's whole programs and shell commands, as processes on the built package.
import { accessSync, constants } from 'node:fs'
import { PGlite } from '@electric-sql/pglite'
import { expect, onTestFinished, test } from 'vitest'
import { connect } from '../../src/index.js'
import { createEngine } from '../../src/server/index.js'
import { ROOT } from '../support/consumer.js'
import { freePort } from '../support/processes.js'
import { has } from '../support/programs.js'
import { examplesOf, promisedOutput, read } from './manual-examples.js'
import { freeNodePort, openShell, start, statementsOf } from './manual-shell.js'

const manifest = JSON.parse(read('package.json'))
const onLoopback = (code, port) => code.replace('listen(3000', `listen(${port}, '127.0.0.1'`)

test.each(examplesOf('program'))('the program at $where prints what it says, and ends', async ({ code }) => {
  const shell = await openShell(['holdfast'])
  await shell.write('example.mjs', code)
  expect(await shell.start('node example.mjs').succeeds()).toBe(promisedOutput(code))
})

/** Gives a function that asks the page's app for a status and a body. */
async function serve(page) {
  const { code } = examplesOf('web app').find((example) => example.page === page)
  const [shell, port] = [await openShell(['holdfast', 'express']), await freePort()]
  // The clock stands still, so that no token comes back however slowly this runs.
  const prelude = 'const now = Date.now(); Date.now = () => now\n'
  await shell.write('app.mjs', `${prelude}${onLoopback(code, port)}.on('listening', () => console.log('up'))`)
  await shell.start('node app.mjs').prints('up')
  return async (path, method = 'GET') => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method })
    return { status: response.status, body: await response.text() }
  }
}

const statuses = async (count, ask) =>
  (await Promise.all(Array.from({ length: count }, ask))).map(({ status }) => status).sort()
const times = (count, status) => Array(count).fill(status)

const WEB_APPS = {
  async 'README.md'(ask) {
    expect(JSON.parse((await ask('/products/7')).body).stock).toBe(10)
    expect(await statuses(12, () => ask('/products/7/sales', 'POST'))).toEqual([...times(10, 201), 409, 409])
    expect(JSON.parse((await ask('/products/7')).body).stock).toBe(0)
    expect(await statuses(87, () => ask('/products/7'))).toEqual([...times(86, 200), 429])
  },
  async 'docs/rate-limiting.md'(ask) {
    expect(await ask('/')).toEqual({ status: 200, body: '{"remaining":99}' })
    expect(await statuses(100, () => ask('/'))).toEqual([...times(99, 200), 429])
  },
}

test.each(examplesOf('web app'))('the app at $where serves and limits', async ({ page }) => {
  await WEB_APPS[page](await serve(page))
})

test('the guide leads to an app that answers as shown, and stops on SIGTERM', async () => {
  const blocks = (language) =>
    examplesOf('guide').flatMap((example) => (example.language === language ? example.code : []))
  const [[setup, launch, ...others], [session]] = [blocks('sh'), blocks('console')]
  expect([others, setup]).toEqual([[], expect.stringContaining(`holdfast-${manifest.version}.tgz`)])
  const [shell, port] = [await openShell(), await freePort()]
  await shell.start(setup).succeeds()
  await shell.write('app.mjs', onLoopback(blocks('js').join('\n'), port))
  const app = shell.start(launch)
  await app.prints('Listening')
  for (const [, line, answer] of session.matchAll(/^\$ (.*)\n(.*)/gm)) {
    const request = `${line.replace(':3000', `:${port}`)} --silent --noproxy '*'`
    expect(await shell.start(request).succeeds()).toBe(answer)
  }
  app.signal('SIGTERM')
  await app.succeeds()
})

test.each(examplesOf('fenced write'))(
  'the write at $where is refused for a stale token',
  async ({ code }) => {
    const [pool, { lock, close }] = [new PGlite(), connect('memory://')]
    onTestFinished(() => Promise.all([close(), pool.close()]))
    await pool.exec(
      'CREATE TABLE accounts (id int, balance int, fence bigint); INSERT INTO accounts VALUES (7, 100, 0)',
    )
    const withdraw = (lock) =>
      new Function('lock', 'pool', 'id', `return (async () => {${code}})()`)(lock, pool, 7)
    const token = await lock.withLock('account:7', (hold) => hold.token)
    await withdraw(lock)
    await expect(withdraw({ withLock: (_, work) => work({ token }) })).rejects.toThrow('A later holder')
    expect((await pool.query('SELECT balance FROM accounts')).rows).toEqual([{ balance: 70 }])
  },
)

/** A server with the entry and the lock that the manual's commands name. */
async function startStockedServer() {
  const engine = await createEngine()
  const { url, port } = await engine.listen()
  const app = connect(url, { durable: true })
  onTestFinished(() => app.close({ timeout: 0 }).then(() => engine.close()))
  await app.cacheAside('product:7', () => 'Anchor', { ttl: '10m' })
  return { port, token: (await app.lock.acquire('order:7')).token }
}

function canRun(statement) {
  if (statement.startsWith('redis-cli')) return has('redis-cli')
  try {
    for (const path of statement.match(/\/etc\/\S+/g) ?? []) accessSync(path, constants.R_OK)
    return true
  } catch {
    return false
  }
}

const STARTS_SERVER = /holdfast (server|sentinel) /
const PORT = /(?<=--port |127\.0\.0\.1[: ]|^for port in [\d ]*)\b\d+/gm

test.for([...new Set(examplesOf('commands').map(({ page }) => page))])(
  'the commands of %s succeed',
  { timeout: 90_000 },
  async (page, { annotate }) => {
    const stocked = await startStockedServer()
    // From each port in the manual to the one that the latest server got in its place.
    const ports = new Map([['6379', stocked.port]])
    const statements = examplesOf('commands').flatMap((example) =>
      example.page === page ? statementsOf(example.code) : [],
    )
    for (let statement of statements) {
      if (!process.env.HOLDFAST_REQUIRE_ALL && !canRun(statement)) {
        await annotate(`Left out, since this machine lacks what it needs: ${statement}`)
        continue
      }
      const isServer = STARTS_SERVER.test(`${statement} `)
      if (isServer && !statement.includes('--port ')) statement += ' --port 6379'
      const served = isServer ? /(?:^for port in|--port) ([\d ]*\d)/.exec(statement)[1].split(' ') : []
      for (const port of served) ports.set(port, await freeNodePort())
      const line = statement
        .replace(/(\S+:)\{(\d+)\.\.(\d+)\}/, (_, host, first, last) =>
          Array.from({ length: last - first + 1 }, (_, index) => host + (Number(first) + index)).join(' '),
        )
        .replaceAll(
          PORT,
          (port) => ports.get(port) ?? expect.unreachable(`Nothing serves ${port} for ${statement}`),
        )
        .replace(/--token \d+/, `--token ${stocked.token}`)

      const shell = await openShell()
      await shell.write('redis.conf', 'maxmemory 64mb\n')
      const running = shell.start(line)
      await (isServer ? running.prints('Ready to accept connections', served.length) : running.succeeds())
    }
  },
)

const IN_A_CLONE = examplesOf('commands in a clone').flatMap(({ code }) => statementsOf(code))
// CI itself is the install and the tests, shop.test.ts runs `npm start`, and a benchmark needs an idle machine.
const NOT_RUN_HERE = /^npm (?:install && npm|run(?= bench)) (start|test|bench)(.*)/

test.each(IN_A_CLONE.filter((line) => !NOT_RUN_HERE.test(line)))(
  '%s succeeds in a clone',
  (line) => start(line, { cwd: ROOT }).succeeds(),
  90_000,
)

test.each(IN_A_CLONE.filter((line) => NOT_RUN_HERE.test(line)))('all that %s names exists', (line) => {
  const [, script, rest] = NOT_RUN_HERE.exec(line)
  expect(manifest.scripts).toHaveProperty(script)
  const benchmark = read('test/bench/run.ts')
  for (const word of rest.match(/\w[\w-]*/g) ?? []) expect(benchmark).toMatch(new RegExp(`\\b${word}'?:`))
})
