// The manual's examples, compiled and run from the tarball beside one framework alone.
import { describe, expect, onTestFinished, test } from 'vitest'
import { codeBlocks } from '../support/consumer.js'
import { asDeveloped, projectWith, tsc } from './install.js'

async function run(project, file, env = {}) {
  return JSON.parse(await project.run(process.execPath, [file], { env: { ...process.env, ...env } }))
}

/** Each `serve` goes on from the example's `app`, and sets `port`. It also holds the types of a route and of the options. */
const ADAPTERS = {
  express: {
    packages: ['express', '@types/express'],
    serve: `
      const byHost = rateLimit(limiter('host', { limit: 1, per: '1s' }), { key: (req) => req.hostname })
      app.get('/other/:id', byHost, (req, res) => res.send(req.params.id.toUpperCase()))
      const server = app.get('/', (req, res) => res.json(req.rateLimit?.remaining)).listen(0, '127.0.0.1')
      await new Promise((resolve) => server.once('listening', resolve))
      const { port } = server.address() as { port: number }`,
  },
  fastify: {
    packages: ['fastify'],
    serve: `
      const onRequest = rateLimit(limiter('host', { limit: 1, per: '1s' }), { key: (request) => request.hostname })
      app.get<{ Params: { id: string } }>('/other/:id', { onRequest }, async ({ params }) => params.id.toUpperCase())
      app.get('/', async (request) => request.rateLimit?.remaining)
      const { port } = new URL(await app.listen({ port: 0, host: '127.0.0.1' }))`,
  },
  hono: {
    packages: ['hono', '@hono/node-server'],
    serve: `
      import { serve } from '@hono/node-server'
      type Env = { Variables: { user: string } }
      const byUser = rateLimit<Env>(limiter('user', { limit: 1, per: '1s' }), { key: (c) => c.get('user').trim() })
      new Hono<Env>().get('/other/:id', byUser, (c) => c.text(c.req.param('id').toUpperCase()))
      const { fetch: handle } = app.get('/', (c) => c.json(c.get('rateLimit')?.remaining))
      const { port } = await new Promise<{ port: number }>((resolve) => serve({ fetch: handle, port: 0, hostname: '127.0.0.1' }, resolve))`,
  },
}

// The clock stands still, so that no token comes back however slowly this runs.
const STOP_CLOCK = 'const now = Date.now(); Date.now = () => now'
const FLOOD = `
  const answers = []
  for (let count = 0; count < 101; count++) {
    const response = await fetch('http://127.0.0.1:' + port)
    const { status, headers } = response
    answers.push([status, headers.get('ratelimit'), headers.get('retry-after') ?? (await response.text())])
  }
  process.stdout.write(JSON.stringify(answers), () => process.exit())`

test.each(Object.keys(ADAPTERS))('the example for %s limits requests', async (name) => {
  const { packages, serve } = ADAPTERS[name]
  const blocks = await codeBlocks(name === 'express' ? 'docs/rate-limiting.md' : 'docs/frameworks.md', 'js')
  // `serve` has its own route and port.
  const [example] = blocks.find((code) => code.includes(`from '${name}'`)).split('\napp.get(')
  const project = await projectWith(...asDeveloped(...packages, '@types/node'))
  onTestFinished(project.remove)
  await project.write('app.mts', [STOP_CLOCK, example, serve, FLOOD].join('\n'))
  await tsc(project, '--skipLibCheck', 'app.mts')

  const answers = await run(project, 'app.mjs', { REDIS_URL: 'memory://' })
  expect(answers[0]).toEqual([200, '"api";r=99;t=1', '99'])
  expect(answers.filter(([status]) => status === 200)).toHaveLength(100)
  expect(answers[100]).toEqual([429, '"api";r=0;t=1', '1'])
})

const NEST_APP = `
  import { Module } from '@nestjs/common'
  import { NestFactory } from '@nestjs/core'
  import { ExpressAdapter } from '@nestjs/platform-express'
  import { FastifyAdapter } from '@nestjs/platform-fastify'
  import { AppModule } from './app.module.js'
  import { ThrottlingModule } from './throttling.module.js'

  @Module({ imports: [AppModule, ThrottlingModule] })
  class Root {}

  async function visit(adapter: ExpressAdapter | FastifyAdapter) {
    const app = await NestFactory.create(Root, adapter, { logger: ['error'] })
    await app.listen(0, '127.0.0.1')
    const url = (await app.getUrl()) + '/products/7'
    const stock = async () => ((await (await fetch(url)).json()) as { stock: number }).stock
    const before = await stock()
    const sale = await fetch(url + '/sales', { method: 'POST' })
    const sold = before - (await stock())
    await stock()
    const { status, headers } = await fetch(url)
    await app.close()
    return [sold, sale.headers.get('ratelimit-policy'), status, headers.get('retry-after')]
  }
  visit(new ExpressAdapter()).then(async (first) => console.log(JSON.stringify([first, await visit(new FastifyAdapter())])))`

const NEST_TEST = `
  import { Products } from './app.module.js'
  import { createTestApp } from './test-app.js'

  createTestApp().then(async ({ kit, module }) => {
    console.log(JSON.stringify([await module.get(Products).find('7'), kit.commands().length > 0]))
    await module.close()
    await kit.close()
  })`

describe.each([
  { major: 11, type: 'commonjs' },
  { major: 12, type: 'module' },
])('Nest $major, as $type', ({ major, type }) => {
  test('the examples run on both platforms, and on the test kit', async () => {
    const nest = ['common', 'core', 'platform-express', 'platform-fastify', 'testing'].map(
      (name) => `@nestjs/${name}@${major}`,
    )
    const project = await projectWith(
      ...nest,
      ...asDeveloped('@nestjs/throttler', 'reflect-metadata', 'rxjs', '@types/node'),
    )
    onTestFinished(project.remove)
    await project.write('package.json', JSON.stringify({ type }))
    const [app, testApp, throttling] = await codeBlocks('docs/frameworks.md', 'ts')
    const files = {
      'app.module': app,
      'throttling.module': throttling,
      'test-app': testApp,
      main: NEST_APP,
      check: NEST_TEST,
    }
    for (const [name, code] of Object.entries(files)) await project.write(`${name}.ts`, code)
    const decorators = ['--experimentalDecorators', '--emitDecoratorMetadata', '--isolatedModules']
    await tsc(project, '--skipLibCheck', ...decorators, 'main.ts', 'check.ts')

    const visit = [1, '"api";q=100;w=60', 429, '300']
    expect(await run(project, 'main.js', { REDIS_URL: 'memory://' })).toEqual([visit, visit])
    expect(await run(project, 'check.js', { REDIS_URL: undefined })).toEqual([{ id: '7', stock: 10 }, true])
  })
})
