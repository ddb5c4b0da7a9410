import { readFileSync } from 'node:fs'
import { publint } from 'publint'
import { formatMessage } from 'publint/utils'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../src/server/index.js'
import { createConsumer, ROOT } from '../support/consumer.js'

let consumer
beforeAll(async () => void (consumer = await createConsumer(['holdfast'])))
afterAll(() => consumer.remove())

const FORMATS = [
  { format: 'import', extension: 'mjs', load: (name) => `(await import('${name}'))` },
  { format: 'require', extension: 'cjs', load: (name) => `require('${name}')` },
]

test('publint finds no fault', async () => {
  const { messages, pkg } = await publint({ pkgDir: ROOT, level: 'warning', pack: false })
  expect(messages.map((message) => formatMessage(message, pkg))).toEqual([])
})

describe.each(FORMATS)('by $format', ({ extension, load }) => {
  // Resolves only if the process ends by itself.
  async function run(body) {
    await consumer.write(
      `main.${extension}`,
      `(async () => { const { connect } = ${load('holdfast')}\n${body} })()`,
    )
    return (await consumer.node(`main.${extension}`)).trim()
  }

  async function sourceLoadedFor(target) {
    const urls = await run(`
      const holdfast = connect('${target}')
      await holdfast.lock.withLock('a', () => holdfast.cacheAside('a', () => 1, { ttl: '1m' }))
      await holdfast.close()
      const session = new (${load('node:inspector')}).Session()
      session.connect()
      session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url))
      session.post('Debugger.enable')`)
    const built = urls
      .split('\n')
      .filter((url) => /^file:.*\/dist\//.test(url) && !url.includes('node_modules'))
    return built.map((url) => readFileSync(new URL(url), 'utf8')).join('\n')
  }

  test('a connection to a URL loads none of the engine', async () => {
    const server = await createEngine()
    onTestFinished(() => server.close())
    // The build heads each module with its path. server/client.ts is an ioredis connector, and imports no engine.
    const ENGINE_MODULE = /^\/\/ src\/(engine|server)\/(?!client\.ts).*/gm
    expect((await sourceLoadedFor((await server.listen()).url)).match(ENGINE_MODULE)).toBe(null)
    expect((await sourceLoadedFor('memory://')).match(ENGINE_MODULE)).not.toBe(null)
  })

  test('an idle memory:// keeps no process alive', async () => {
    const output = await run(`
      const { cacheAside, lock, limiter } = connect('memory://')
      await limiter('login', { limit: 1, per: '1h' }).take('ann')
      console.log(await lock.withLock('a', () => cacheAside('a', () => 'done', { ttl: '1h' })))`)
    expect(output).toBe('done')
  })

  test('a pending call keeps the process alive', async () => {
    const output = await run(`
      const { lock } = connect('memory://')
      const hold = await lock.acquire('a')
      setTimeout(() => hold.release(), 200).unref()
      console.log(await lock.withLock('a', () => 'locked'))
      const engine = await ${load('holdfast/engine')}.createEngine()
      console.log(await engine.client().blpop('nothing', 0.2))`)
    expect(output).toBe('locked\nnull')
  })

  test('a closed test kit leaves no handle, and every entry throws one error class', async () => {
    const output = await run(`
      const { createTestKit } = ${load('holdfast/testing')}
      const before = process.getActiveResourcesInfo()
      const kit = await createTestKit()
      await kit.connect().lock.acquire('a')
      kit.client().blpop('nothing', 0).catch(() => {})
      await kit.client().ping()
      kit.faults.freeze()
      await kit.close()
      // Node frees a closed handle at the end of the event loop's turn.
      await new Promise(setImmediate)
      await new Promise(setImmediate)
      const left = process.getActiveResourcesInfo().filter((name) => name !== 'Immediate' && !before.includes(name))
      const error = await createTestKit({ seed: null }).catch((error) => error)
      console.log(left, error instanceof ${load('holdfast')}.HoldfastError)`)
    expect(output).toBe('[] true')
  })
})
