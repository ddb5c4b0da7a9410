import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { createEngine } from '../../src/server/index.js'
import { codeBlocks, createConsumer } from '../support/consumer.js'
import {
  asDeveloped,
  example,
  install,
  projectWith,
  PROMISED_OUTPUT,
  withoutTopLevelAwait,
} from './install.js'

const [, BANNER] = /--banner:js="(.*)"/.exec((await codeBlocks('docs/frameworks.md', 'sh'))[0])

/** The example again, on a server. */
const overSocket = example.replace("connect('memory://')", 'connect(process.env.REDIS_URL)')

const HONO_APP = `
  import { connect } from 'holdfast'
  import { rateLimit } from 'holdfast/hono'
  import { Hono } from 'hono'

  const api = connect('memory://').limiter('api', { limit: 1, per: '1h' })
  const app = new Hono().get('/', rateLimit(api), (c) => c.text('ok'))
  const at = { hostname: '127.0.0.1', port: 0 }
  const { port } = globalThis.Bun?.serve({ ...at, fetch: app.fetch }) ?? Deno.serve({ ...at, onListen() {} }, app.fetch).addr
  const status = async () => (await fetch('http://127.0.0.1:' + port)).status
  console.log([await status(), await status(), (await api.peek('127.0.0.1')).allowed].join())
  process.exit()`

let project
beforeAll(async () => {
  project = await projectWith()
  await project.write('example.mjs', example)
  await project.write('socket.mjs', overSocket)
  await project.write('ownership.mjs', readFileSync(new URL('./locks/ownership.js', import.meta.url), 'utf8'))
  const bundle = (contents, name, options) =>
    build({
      stdin: { contents, resolveDir: project.dir },
      outfile: join(project.dir, name),
      ...{ bundle: true, minify: true, platform: 'node', ...options },
    })
  await bundle(withoutTopLevelAwait(example), 'bundle.cjs', { format: 'cjs' })
  await bundle(example, 'bundle.mjs', { format: 'esm', banner: { js: BANNER } })
  await bundle(example, 'no-banner.mjs', { format: 'esm' })
})
afterAll(() => project.remove())

test('installing and loading holdfast needs no framework', async () => {
  const frameworks = ['express', 'fastify', 'hono', '@nestjs']
  expect(frameworks.filter((name) => existsSync(join(project.dir, 'node_modules', name)))).toEqual([])
  await project.node('--eval', "require('holdfast'); import('holdfast')")
})

test('an ESM bundle still needs the banner', async () => {
  await expect(project.node('no-banner.mjs')).rejects.toThrow('Dynamic require')
})

// Debian 12 and conda-forge have no later Node for every machine, so those come from npm too.
describe.each([
  { name: 'this Node' },
  { name: 'Node 22', from: 'node@22', program: 'node', version: /^v22\./ },
  { name: 'Node 24', from: 'node@24', program: 'node', version: /^v24\./ },
  { name: 'Bun', from: 'bun@1', program: 'bun', version: /^1\./, hasServer: true },
  {
    name: 'Deno',
    from: 'deno@2',
    program: 'deno',
    version: /^deno 2\./,
    args: ['run', '--allow-all'],
    hasServer: true,
  },
])('on $name', ({ name, from, program, version, args = [], hasServer }) => {
  let home, failure
  let path = process.execPath
  beforeAll(async () => {
    if (from === undefined) return
    home = await createConsumer()
    path = join(home.dir, 'node_modules/.bin', program)
    await install(home, from).then(
      async () => expect(await home.run(path, ['--version'])).toMatch(version),
      (error) => (failure = error),
    )
  })
  afterAll(() => home?.remove())

  function run({ skip }, file, env = {}) {
    if (failure) skip(`${from} does not install on this machine: ${failure.message}`)
    const quiet = { NO_COLOR: '1', FORCE_COLOR: undefined, DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' }
    return project.run(path, [...args, file], { env: { ...process.env, ...quiet, ...env } })
  }

  /** Runtimes differ in their quotes and line breaks. */
  const words = (output) => output.match(/\w+/g)

  test.for(['example.mjs', 'bundle.cjs', 'bundle.mjs'])(
    "the manual's example runs as %s",
    async (file, context) => {
      expect(words(await run(context, file))).toEqual(words(PROMISED_OUTPUT))
    },
  )

  test('it runs over a socket', async (context) => {
    const engine = await createEngine()
    context.onTestFinished(() => engine.close())
    const output = await run(context, 'socket.mjs', { REDIS_URL: (await engine.listen()).url })
    expect(words(output)).toEqual(words(PROMISED_OUTPUT))
    expect(await engine.client().keys('*product:7*')).not.toEqual([])
  })

  test('a call re-enters a lock only if the holder awaits it', async (context) => {
    // Bun's traces stop at a promise that is passed on without an await.
    const passedOn = name === 'Bun' ? expect.stringMatching(/^(entered|DEADLOCK)$/) : 'entered'
    expect(JSON.parse(await run(context, 'ownership.mjs'))).toEqual({
      awaited: 'entered',
      returned: 'entered',
      inParallel: 'entered',
      returnedFromAsync: passedOn,
      chained: passedOn,
      throughRun: 'entered',
      inOtherLock: 'entered',
      inUpdate: 'entered',
      inOnce: 'entered',
      detached: 'DEADLOCK',
      inLoader: 'DEADLOCK at once',
      notAwaited: 'DEADLOCK',
    })
  })

  if (hasServer) {
    test("Hono's limiter finds the client's address", async (context) => {
      await install(project, ...asDeveloped('hono'))
      await project.write('hono.mjs', HONO_APP)
      expect(await run(context, 'hono.mjs')).toBe('200,429,false\n')
    })
  }
})
