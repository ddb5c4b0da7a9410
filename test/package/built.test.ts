import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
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

test('an error from either build is an instance of both classes, and of no subclass', async () => {
  await consumer.write(
    'both.cjs',
    `import('holdfast').then((esm) => {
      const builds = [esm, require('holdfast')]
      class Special extends esm.HoldfastError {}
      const errors = builds.map(({ connect }) => { try { connect() } catch (error) { return error } })
      const classes = [...builds.map((build) => build.HoldfastError), Special]
      const values = [...errors, new Special('CLOSED', ''), new Error(), null]
      console.log(new Set(classes).size, ...values.map((value) => classes.map((type) => +(value instanceof type)).join('')))
    })`,
  )
  expect(await consumer.node('both.cjs')).toBe('3 110 110 111 000 000\n')
})

test('the notices hold the licence of each package that is bundled', () => {
  const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8')
  const maps = readdirSync(join(ROOT, 'dist')).filter((name) => name.endsWith('.map'))
  const sources = maps.flatMap((name) => JSON.parse(read('dist', name)).sources)
  const bundled = new Set(
    sources.flatMap((path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []),
  )
  const notices = read('THIRD-PARTY-NOTICES.md')
  expect(notices.match(/(?<=^## ).*/gm)).toEqual([...bundled].sort())
  for (const name of bundled) {
    const licence = readdirSync(join(ROOT, 'node_modules', name)).find((file) => /^license/i.test(file))
    expect(notices).toContain(read('node_modules', name, licence).trim())
  }
})

test("under Jest's plain fake timers the test kit fails at once, with the line to write", async () => {
  const withJest = await createConsumer(['holdfast', 'jest'])
  onTestFinished(withJest.remove)
  await withJest.write(
    'fake.test.js',
    `const { createTestKit } = require('holdfast/testing')
    const LINE = "jest.useFakeTimers({ doNotFake: ['nextTick'] })"
    afterEach(() => jest.useRealTimers())
    test('faked first', async () => {
      jest.useFakeTimers()
      await expect(createTestKit()).rejects.toThrow(LINE)
    })
    test('faked later', async () => {
      const kit = await createTestKit()
      const { cacheAside, lock, limiter } = kit.connect()
      jest.useFakeTimers()
      await expect(cacheAside('a', () => 1, { ttl: '1m' })).rejects.toThrow(LINE)
      await expect(lock.withLock('a', () => 1)).rejects.toThrow(LINE)
      await expect(limiter('a', { limit: 1, per: '1m' }).take('a')).rejects.toThrow(LINE)
      expect(() => kit.client()).toThrow(LINE)
      await expect(kit.close()).rejects.toThrow(LINE)
      jest.useRealTimers()
      await kit.close()
    })`,
  )
  const config = JSON.stringify({ transform: {}, cacheDirectory: '<rootDir>/cache' })
  const report = await withJest.node('node_modules/jest/bin/jest.js', '--json', '--config', config)
  expect(JSON.parse(report)).toMatchObject({ numPassedTests: 2, numFailedTests: 0 })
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

  test('a stack trace leads to the line in the source', async () => {
    const stack = await run(`
      process.setSourceMapsEnabled(true)
      await ${load('holdfast/testing')}.createTestKit({ seed: null }).catch(({ stack }) => console.log(stack))`)
    const [, line] = /src\/testing\/kit\.ts:(\d+)/.exec(stack)
    const source = readFileSync(join(ROOT, 'src/testing/kit.ts'), 'utf8').split('\n')
    expect(source[line - 1]).toContain("throw badArgument('seed'")
  })

  test('an idle memory:// keeps no process alive', async () => {
    const output = await run(`
      const { cacheAside, lock, limiter } = connect('memory://')
      await limiter('login', { limit: 1, per: '1h' }).take('ann')
      console.log(await lock.withLock('a', () => cacheAside('a', () => 'done', { ttl: '1h' })))`)
    expect(output).toBe('done')
  })

  test('a load that its caller has given up keeps no process alive', async () => {
    const output = await run(`
      const options = { ttl: '1h', signal: AbortSignal.timeout(10) }
      setTimeout(() => {}, 50)
      await connect('memory://').cacheAside('a', () => new Promise(() => {}), options).catch(({ name }) => console.log(name))`)
    expect(output).toBe('TimeoutError')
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
