// Run by `npm run test:package`, not by `npm test`: installing needs the npm registry.
import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { cp } from 'node:fs/promises'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import ts from 'typescript'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { createConsumer, ROOT } from '../support/consumer.js'
import {
  asDeveloped,
  example,
  install,
  manifest,
  pack,
  PROMISED_OUTPUT,
  tsc,
  withoutTopLevelAwait,
} from './install.js'

const entries = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `holdfast${path.slice(1)}`)

// A repository of the working tree, so that what is tested need not be committed.
async function commit(scratch) {
  const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard']
  for (const file of execFileSync('git', listing, { cwd: ROOT, encoding: 'utf8' })
    .split('\0')
    .filter(Boolean)) {
    await cp(join(ROOT, file), join(scratch.dir, file))
  }
  const git = (...args) =>
    scratch.run('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args])
  await git('init', '--quiet')
  await git('add', '--all')
  await git('commit', '--quiet', '--no-gpg-sign', '--message', 'The working tree')
  return `git+${pathToFileURL(scratch.dir)}`
}

const TYPED_USE = `
  import express from 'express'
  import { connect } from 'holdfast'
  import { rateLimit } from 'holdfast/express'
  ${entries.map((entry, index) => `export * as entry${index} from '${entry}'`).join('\n')}
  export const value: Promise<number> = connect('memory://').cacheAside('a', () => 1, { ttl: '1m' })
  // @ts-expect-error: were the types missing, this would pass
  export const wrong: Promise<string> = connect('memory://').cacheAside('a', () => 1, { ttl: '1m' })

  class Money { cents = 0 }
  export const { cacheAside, cache, limiter, bloom, stats } = connect(process.env.REDIS_URL, {
    types: { Money: { class: Money, encode: (money) => money.cents, decode: () => new Money() } },
  })
  export const { many, refresh } = cache
  export const hits = stats()['cache:hit']
  void cacheAside('a', () => [1], { ttl: '1m', fallback: [] }).then((list) => list.push(2))
  void cacheAside<number>('a', () => 1, { ttl: '1m', fallback: 0 })
  const guard = { filter: bloom('ids', { capacity: 10 }), item: 1 }
  // @ts-expect-error: a guard may give undefined
  export const guarded: Promise<number> = cacheAside('a', () => 1, { ttl: '1m', guard })
  export const limit = rateLimit(limiter('a', { limit: 1, per: '1s' }), { skip: (req) => req.ip?.startsWith('10.') })
  express().get('/:id', limit, (req, res) => res.json([req.params.id.toUpperCase(), req.rateLimit?.remaining]))`

describe.each([
  { name: 'a tarball', source: pack },
  { name: 'a git URL', source: commit },
])('installed from $name', ({ source }) => {
  let scratch, consumer
  beforeAll(async () => {
    ;[scratch, consumer] = await Promise.all([createConsumer(), createConsumer()])
    const peers = asDeveloped(
      'express',
      '@types/express',
      'fastify',
      'hono',
      '@types/node',
      '@opentelemetry/api',
    )
    // Nest 12 is ESM only, and one test here forbids `require` to load that.
    await install(consumer, await source(scratch), ...peers, '@nestjs/common@11')
  })
  afterAll(() => Promise.all([scratch.remove(), consumer.remove()]))

  test.each([
    ['import', 'example.mts', example],
    ['require', 'example.cts', withoutTopLevelAwait(example)],
  ])("the manual's example runs by %s", async (keyword, fileName, code) => {
    const compilerOptions = { module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2022 }
    const { outputText } = ts.transpileModule(code, { fileName, compilerOptions })
    expect(outputText).toMatch(new RegExp(`${keyword}.*holdfast`))
    const built = fileName.replace(/ts$/, 'js')
    await consumer.write(built, outputText)
    expect(await consumer.node(built)).toBe(PROMISED_OUTPUT)
  })

  test('every entry loads by import and by require', async () => {
    const check = `for (const entry of ${JSON.stringify(entries)})
      import(entry).then((loaded) => assert.deepEqual(Object.keys(loaded), Object.keys(require(entry)).sort()))`
    await consumer.node('--no-experimental-require-module', '--eval', check)
  })

  test('its types resolve under NodeNext, as ESM and as CommonJS', async () => {
    const files = ['typed.mts', 'typed.cts']
    for (const file of files) await consumer.write(file, TYPED_USE)
    await tsc(consumer, '--noEmit', '--declaration', ...files)
  })

  test('the notices and the source maps come with it', () => {
    for (const file of ['THIRD-PARTY-NOTICES.md', 'dist/index.js.map', 'dist/index.cjs.map'])
      expect(existsSync(join(consumer.dir, 'node_modules/holdfast', file)), file).toBe(true)
  })

  test('the command line runs', async () => {
    expect(await consumer.run(join(consumer.dir, 'node_modules/.bin/holdfast'), ['--help'])).toContain(
      'server',
    )
  })
})
