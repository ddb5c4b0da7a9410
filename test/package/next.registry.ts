// The recipe of docs/frameworks.md, in a real Next.js app.
import { mkdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { createEngine } from '../../src/server/index.js'
import { codeBlocks } from '../support/consumer.js'
import { freePort, startProcess } from '../support/processes.js'
import { INSTALL, projectWith } from './install.js'

const NEXT = 'node_modules/next/dist/bin/next'
const [instance, route] = (await codeBlocks('docs/frameworks.md', 'js')).filter((code) =>
  code.startsWith('// '),
)

const LAYOUT = 'export default ({ children }) => <html><body>{children}</body></html>'
const PAGE = `
  import { connection } from 'next/server'
  import { holdfast } from '../lib/holdfast.js'
  export default async function Home() {
    await connection()
    return <p>{await holdfast().cacheAside('greeting', () => 'Ahoy', { ttl: '1m' })}</p>
  }`

/** A refresh ahead that takes a while, so that it is still running when the server is told to stop. */
const SLOW_ROUTE = `
  import { holdfast } from '../../lib/holdfast.js'
  let loads = 0
  export async function GET() {
    const load = async () => (++loads > 1 && (await new Promise((resolve) => setTimeout(resolve, 1000))), 'load ' + loads)
    return new Response(await holdfast().cacheAside('slow', load, { ttl: '4s', refreshAhead: '2s', jitter: 0 }))
  }`

/** Next asks the npm registry for its latest version. */
const OFFLINE = `const { fetch } = globalThis
  globalThis.fetch = (input, ...rest) =>
    /^https:/.test(input.url ?? input) ? Promise.reject(new Error('offline')) : fetch(input, ...rest)`

let project, env

/** The file that the example's first line names. */
async function save(code, path = /^\/\/ (.*)/.exec(code)[1]) {
  await mkdir(dirname(join(project.dir, path)), { recursive: true })
  await project.write(path, code)
}

beforeAll(async () => {
  project = await projectWith('next@16', 'react@19', 'react-dom@19')
  for (const example of [instance, route]) await save(example)
  await save(LAYOUT, 'app/layout.js')
  await save(PAGE, 'app/page.js')
  await save(SLOW_ROUTE, 'app/slow/route.js')
  await save(OFFLINE, 'offline.cjs')
  const preload = `--require ${JSON.stringify(join(project.dir, 'offline.cjs'))}`
  env = { PATH: process.env.PATH, NEXT_TELEMETRY_DISABLED: '1', NODE_OPTIONS: preload }
})
afterAll(() => project.remove())

async function start(command) {
  const engine = await createEngine()
  const port = await freePort()
  const server = await startProcess(
    process.execPath,
    [NEXT, command, '--hostname', '127.0.0.1', '--port', String(port)],
    {
      ready: /Ready in/,
      cwd: project.dir,
      env: { ...env, REDIS_URL: (await engine.listen()).url },
    },
  )
  onTestFinished(() => server.kill('SIGTERM').then(() => engine.close()))
  const get = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text()
  return { server, get, redis: engine.client() }
}

test('next build needs no Redis, and the server finishes a refresh ahead before it stops', async () => {
  await project.run(process.execPath, [NEXT, 'build'], { ...INSTALL, env })
  const { server, get, redis } = await start('start')
  expect(await get('/')).toContain('Ahoy')
  const product = await get('/products/7')
  expect([JSON.parse(product).id, await get('/products/7')]).toEqual(['7', product])

  await get('/slow')
  await new Promise((resolve) => setTimeout(resolve, 2100))
  expect(await get('/slow')).toBe('load 1')
  await server.kill('SIGTERM')
  expect((await redis.mget(await redis.keys('*slow*'))).join()).toContain('load 2')
})

test('next dev opens no more connections after edits', async () => {
  const { get, redis } = await start('dev')
  const connections = async () => /total_connections_received:(\d+)/.exec(await redis.info('stats'))[1]
  await get('/products/7')
  const before = await connections()
  for (const edit of [1, 2, 3]) {
    await save(`${instance}\nexport const edit = ${edit}`)
    await save(
      route
        .replace('{ holdfast }', '{ edit, holdfast }')
        .replace('{ id, ', '{ id, edit, ')
        .replace('product:', `edit-${edit}:`),
    )
    await vi.waitFor(async () => expect(await get(`/products/${Date.now()}`)).toContain(`"edit":${edit}`), {
      timeout: 30_000,
      interval: 200,
    })
  }
  expect(await connections()).toBe(before)
})
