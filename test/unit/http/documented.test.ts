import { expect, onTestFinished, test } from 'vitest'
import { codeBlocks, createConsumer } from '../../support/consumer.js'

const LISTEN = {
  express: "const server = app.use((req, res) => res.send('ok')).listen(0, '127.0.0.1')",
  fastify: "const { server } = app.get('/', () => 'ok'); app.listen({ port: 0, host: '127.0.0.1' })",
  hono: `const { serve } = await import('@hono/node-server')
    const server = serve({ fetch: app.get('/', (c) => c.text('ok')).fetch, port: 0, hostname: '127.0.0.1' })`,
}

// The clock stands still, so that no token comes back however slowly this runs.
const FLOOD = `
await new Promise((resolve) => server.once('listening', resolve))
const answers = []
for (let count = 0; count < 101; count++) {
  const response = await fetch('http://127.0.0.1:' + server.address().port)
  answers.push([response.status, response.headers.get('ratelimit'), response.headers.get('retry-after')])
}
process.stdout.write(JSON.stringify(answers), () => process.exit())`

test.each(Object.keys(LISTEN))(
  'the example for %s in docs/rate-limiting.md limits requests',
  async (framework) => {
    const blocks = await codeBlocks('docs/rate-limiting.md', 'js')
    const example = blocks.find((code) => code.includes(`from '${framework}'`))
    const consumer = await createConsumer(['holdfast', framework, '@hono'])
    onTestFinished(consumer.remove)
    const setUp = "process.env.REDIS_URL = 'memory://'; const now = Date.now(); Date.now = () => now"
    await consumer.write('app.mjs', [setUp, example, LISTEN[framework], FLOOD].join('\n'))

    const answers = JSON.parse(await consumer.node('app.mjs'))
    expect(answers[0]).toEqual([200, '"api";r=99;t=1', null])
    expect(answers.filter(([status]) => status === 200)).toHaveLength(100)
    expect(answers[100]).toEqual([429, '"api";r=0;t=1', '1'])
  },
)
