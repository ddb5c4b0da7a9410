// The manual's links and snippets. Its whole programs and shell commands are in manual.slow.test.ts.
import { existsSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import Decimal from 'decimal.js'
import express from 'express'
import { Cluster, Redis } from 'ioredis'
import ts from 'typescript'
import { expect, onTestFinished, test, vi } from 'vitest'
import { CLIENT_OPTIONS } from '../../src/client/settings.js'
import { defineCommand } from '../../src/engine/dispatch/command.js'
import { firstKey } from '../../src/engine/dispatch/keys.js'
import { rateLimit } from '../../src/http/express.js'
import { addressKey, rateLimitHeaders } from '../../src/http/index.js'
import { connect, connectRedlock, HoldfastError } from '../../src/index.js'
import { CACHE_SETTINGS } from '../../src/patterns/cache/cache.js'
import { streamConnector } from '../../src/server/client.js'
import { startServer } from '../../src/server/embedded.js'
import { createEngine } from '../../src/server/index.js'
import { instrument } from '../../src/telemetry/index.js'
import { ROOT } from '../support/consumer.js'
import { EXAMPLES, examplesOf, PAGES, read } from './manual-examples.js'

const nothing = () => {}
const stubs = (...names) => Object.fromEntries(names.map((name) => [name, nothing]))

/** What the snippets take for granted. Whatever address they name, they get an engine in this process. */
async function surroundings() {
  const folder = await mkdtemp(join(tmpdir(), 'holdfast-manual-'))
  onTestFinished(() => rm(folder, { recursive: true, force: true }))
  const closing = (instance) => (onTestFinished(() => instance.close({ timeout: 0 })), instance)
  const holdfast = closing(connect('memory://'))
  const row = { id: 7 }
  const tx = { save: async () => row, discountCategory: async () => [7], insertProduct: async () => 7 }
  return {
    ...holdfast,
    ...{ holdfast, instrument, rateLimit, addressKey, rateLimitHeaders, Decimal },
    connect: (_, options) => closing(connect('memory://', options)),
    connectRedlock: (targets) => closing(connectRedlock(targets.map(() => 'memory://'))),
    async createEngine(options) {
      const engine = await createEngine({
        ...options,
        ...(options?.dir && { dir: resolve(folder, options.dir) }),
      })
      onTestFinished(() => engine.close())
      return engine
    },
    Redis: function (options) {
      return new Redis({ ...options, lazyConnect: true })
    },
    Cluster: function (seeds, options) {
      return new Cluster(seeds, { ...options, lazyConnect: true })
    },
    db: { product: async () => row, products: async () => [row], transaction: (work) => work(tx) },
    ...{ id: 7, key: 'k', shopId: 1, category: 'boats', fields: {}, user: row, order: row },
    ...{ product: Object.assign(async () => row, row), load: () => row, render: String, Money: class {} },
    ...{ url: '', sentinels: [{}], seeds: [], password: '', signal: new AbortController().signal },
    ...stubs('createClient', 'write', 'pay', 'payOut', 'transfer', 'exportCatalog', 'buildReport'),
    ...stubs('logIn', 'addLine', 'sendReceipt'),
    queue: { add: (job) => job() },
    ...{ app: express(), products: holdfast.bloom('products', { capacity: 100 }) },
    ...{ console: { log: nothing }, process: { env: {}, once: nothing } },
  }
}

function run(snippet, scope) {
  const body = snippet.replaceAll(/^(import .*$|export )/gm, '')
  // Node 20 has no `await using`.
  const compiled = ts.transpile(`async function snippet() {\n${body}\n}`, { target: ts.ScriptTarget.ES2022 })
  return new Function(...Object.keys(scope), `${compiled}\nreturn snippet()`)(...Object.values(scope))
}

test('every code block has a test', () => {
  const hasTest = ({ kind, testedIn, page }) => kind ?? (testedIn && read(testedIn).includes(page))
  expect(EXAMPLES.filter((example) => !hasTest(example)).map(({ where }) => where)).toEqual([])
})

test.each(examplesOf('snippet'))('the snippet at $where runs', async ({ code }) => {
  await expect(run(code, await surroundings())).resolves.toBeUndefined()
})

test('the handler for other frameworks answers with the headers that the manual shows', async () => {
  const { code } = examplesOf('snippet').find(({ code }) => code.includes('rateLimitHeaders'))
  const handle = await run(`${code}\nreturn handle`, await surroundings())
  const [status, headers] = await new Promise((resolve) => {
    const writeHead = (...head) => ({ end: () => resolve(head) })
    void handle({ socket: { remoteAddress: '127.0.0.1' } }, { writeHead })
  })
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\n`)
  expect([status, lines.join('')]).toEqual([200, ...examplesOf('headers').map(({ code }) => code)])
})

test('the error handler answers an outage with 503, and passes other errors on', async () => {
  const { code } = examplesOf('snippet').find(({ code }) => code.includes('instanceof HoldfastError'))
  const app = { use: vi.fn() }
  await run(code, { app, HoldfastError })
  const [handle] = app.use.mock.lastCall
  const [sendStatus, next, other] = [vi.fn(), vi.fn(), new Error('other')]
  for (const error of [new HoldfastError('UNAVAILABLE', 'down'), other])
    handle(error, {}, { sendStatus }, next)
  expect([sendStatus.mock.calls, next.mock.calls]).toEqual([[[503]], [[other]]])
})

test.each(examplesOf('command definition'))(
  'the command at $where reads and deletes a key',
  async ({ code }) => {
    const command = await run(`${code}\nreturn getdel`, { defineCommand, firstKey })
    const server = await startServer()
    onTestFinished(() => server.shutdown({ now: true }))
    server.engine.commands.add('string', [{ ...command, name: 'example' }])
    const redis = new Redis({ Connector: streamConnector(() => server.openStream()), retryStrategy: null })
    await redis.set('k', 'v')
    expect([await redis.call('example', 'k'), await redis.call('example', 'k')]).toEqual(['v', null])
  },
)

test('every warning is in the manual', () => {
  const sources = import.meta.glob('../../src/**/*.ts', { query: '?raw', import: 'default', eager: true })
  const codes = Object.values(sources)
    .join()
    .match(/(?<=')HOLDFAST_\w+(?=')/g)
  expect(codes.filter((code) => !read('docs/observability.md').includes(`\`${code}\``))).toEqual([])
})

test.each([...CLIENT_OPTIONS, ...CACHE_SETTINGS])('the option %s of connect is in the manual', (name) => {
  expect(read('docs/api.md')).toMatch(new RegExp(`\`${name}[\`:]`))
})

test.each(PAGES)('every link in %s leads to a file and a heading', (page) => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w\- ]/g, '')
      .replaceAll(' ', '-')
  const broken = Array.from(read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)).filter(
    ([, file, anchor]) => {
      const target = file === '' ? page : join(dirname(page), file)
      if (!existsSync(join(ROOT, target))) return true
      return (
        anchor !== '' &&
        !Array.from(read(target).matchAll(/^#+ (.*)$/gm), ([, heading]) => anchorOf(heading)).includes(anchor)
      )
    },
  )
  expect(broken.map(([link]) => link)).toEqual([])
})
