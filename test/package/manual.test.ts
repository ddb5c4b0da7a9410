import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import Decimal from 'decimal.js'
import express from 'express'
import ts from 'typescript'
import { describe, expect, onTestFinished, test } from 'vitest'
import { rateLimit } from '../../src/http/express.js'
import { connect, connectRedlock, HoldfastError } from '../../src/index.js'
import { createEngine } from '../../src/server/index.js'
import { instrument } from '../../src/telemetry/index.js'
import { ROOT } from '../support/consumer.js'

const PAGES = ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)].filter((name) =>
  name.endsWith('.md'),
)
const read = (page) => readFileSync(join(ROOT, page), 'utf8')

/** The other pages' examples are whole programs or tests, and have tests of their own. */
const PAGES_OF_SNIPPETS = [
  'api',
  'bloom',
  'caching',
  'locks',
  'migrating',
  'observability',
  'production',
  'rate-limiting',
  'server',
]
const NEEDS_A_FRAMEWORK = /from '(fastify|hono)'/

/** What the snippets take for granted. Whatever address they name, they get an engine in this process. */
function surroundings() {
  const closing = (instance) => (onTestFinished(() => instance.close({ timeout: 0 })), instance)
  const holdfast = closing(connect('memory://'))
  const row = { id: 7 }
  const tx = { save: async () => row, discountCategory: async () => [7], insertProduct: async () => 7 }
  const nothing = () => {}
  return {
    ...holdfast,
    ...{ holdfast, HoldfastError, createEngine, instrument, express, rateLimit, Decimal },
    connect: (_, options) => closing(connect('memory://', options)),
    connectRedlock: (targets) => closing(connectRedlock(targets.map(() => 'memory://'))),
    db: {
      ...tx,
      product: async () => row,
      products: async () => [row],
      productIds: () => [7],
      transaction: (work) => work(tx),
    },
    ...{
      id: 7,
      ids: [7, 8],
      key: 'k',
      shopId: 1,
      category: 'boats',
      product: Object.assign(async () => row, row),
      fields: {},
      user: row,
    },
    ...{ url: '', sentinels: [], seeds: [], password: '', signal: new AbortController().signal },
    ...{ Redis: class {}, Cluster: class {}, createClient: nothing, Product: class {}, Money: class {} },
    ...{
      load: () => row,
      write: nothing,
      pay: nothing,
      payOut: nothing,
      buildReport: nothing,
      logIn: nothing,
      render: String,
      addLine: nothing,
      sendReceipt: nothing,
      order: row,
      queue: { add: (job) => job() },
    },
    ...{ app: express(), products: holdfast.bloom('products', { capacity: 100 }) },
    ...{ console: { log: nothing }, process: { env: {}, once: nothing } },
  }
}

function run(snippet) {
  const scope = surroundings()
  const body = snippet.replaceAll(/^import .*$/gm, '')
  // Node 20 has no `await using`.
  const compiled = ts.transpile(`async function snippet() {\n${body}\n}`, { target: ts.ScriptTarget.ES2022 })
  return new Function(...Object.keys(scope), `${compiled}\nreturn snippet()`)(...Object.values(scope))
}

describe.each(PAGES_OF_SNIPPETS)('docs/%s.md', (name) => {
  const snippets = Array.from(
    read(`docs/${name}.md`).matchAll(/^```[jt]s\n([^]*?)^```/gm),
    ([, code]) => code,
  )
  test.each(snippets.filter((code) => !NEEDS_A_FRAMEWORK.test(code)))('example %$ runs', async (code) => {
    await expect(run(code)).resolves.toBeUndefined()
  })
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
