import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { connect } from '../../src/index.js'
import { createEngine } from '../../src/server/index.js'
import { CLI } from '../support/holdfast-server.js'

const AS_TERMINAL = ['--import', 'data:text/javascript,process.stderr.isTTY = true']

async function setUp() {
  const engine = await createEngine()
  const { url } = await engine.listen()
  const holdfast = connect(url, { prefix: '[app]:', durable: true })
  onTestFinished(() => holdfast.close().then(() => engine.close()))
  const product = holdfast.cache.define('product', (id) => ({ id, price: 5n, name: 'secret' }), {
    ttl: '1h',
    tags: 'shop\u001b',
  })
  await product.many([1, 2])
  const run = (args, flags = []) =>
    promisify(execFile)(process.execPath, [
      ...flags,
      CLI,
      'cache',
      ...args,
      '--url',
      url,
      '--prefix',
      '[app]:',
    ])
  return { ...holdfast, product, run, url }
}

test('holdfast cache inspect says whether a read would hit, and shows the value only if asked', async () => {
  const { cache, product, run } = await setUp()
  const [plain, json] = await Promise.all([
    run(['inspect', 'product:1']),
    run(['inspect', 'product:1', '--value', '--json']),
  ])
  expect(plain.stdout).toMatch(
    /^key +product:1\nversion +none\nread +hit\nage +[\d.]+s\nexpires +in [\d.]+s\nsize +\d+ bytes\ntag +shop%1B \(fresh\)\n$/,
  )
  expect(JSON.parse(json.stdout)).toMatchObject({
    wouldHit: true,
    value: "{ id: 1, price: 5n, name: 'secret' }",
  })
  await cache.invalidateTag('shop\u001b')
  expect((await run(['inspect', product.key(1)])).stdout).toContain('miss: one of its tags has ended')
})

test('holdfast cache clear needs --all for everything, and shows progress only on a terminal', async () => {
  const { product, run } = await setUp()
  await expect(run(['clear', ''])).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('needs --all'),
  })
  expect(await run(['clear', 'product:1'])).toEqual({ stdout: 'Ended 1 entry under "[app]:".\n', stderr: '' })
  expect((await product.inspect(2)).wouldHit).toBe(true)
  const { stdout, stderr } = await run(['clear', '--all', '--json'], AS_TERMINAL)
  expect(JSON.parse(stdout)).toEqual({ ended: 1 })
  expect(stderr).toContain('\r1 entry ended, 1 of 1 shards done')
})

test("holdfast cache leaves a durable app's epoch alone after a restart", async () => {
  const { run, url } = await setUp()
  const redis = new Redis(url)
  onTestFinished(() => redis.disconnect())
  const record = JSON.stringify({ ...JSON.parse(await redis.get('[app]:epoch:')), runId: 'an earlier run' })
  await redis.set('[app]:epoch:', record)
  expect((await run(['inspect', 'product:1'])).stdout).toMatch(/^read +hit$/m)
  expect(await redis.get('[app]:epoch:')).toBe(record)
})
