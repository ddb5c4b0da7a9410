import { execFile } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { clientOf } from '../../support/dataset.js'
import { startHoldfast } from '../../support/holdfast-server.js'

const TRANSFER = `
  redis.call('DECRBY', 'from', 10)
  redis.log(redis.LOG_WARNING, 'debited')
  for i = 1, ARGV[1] do redis.call('PING') end
  return redis.call('INCRBY', 'to', 10)`

async function start(directives) {
  const server = await startHoldfast({ appendonly: 'yes', ...directives })
  onTestFinished(() => server.stop())
  const client = clientOf(server)
  await client.mset('from', 100, 'to', 0)
  return { server, client }
}

test('a script goes on after a SIGSTOP between its debit and its credit that outlasts the limit', async () => {
  const { server, client } = await start({})
  let hasEnded = false
  const reply = client.eval(TRANSFER, 0, 4e6).finally(() => (hasEnded = true))
  await expect.poll(server.output, { interval: 2, timeout: 10_000 }).toContain('debited')
  await sleep(20)
  server.freeze()
  await sleep(5500)
  expect(hasEnded).toBe(false)
  server.thaw()
  expect(await reply).toBe(10)
  expect(await client.mget('from', 'to')).toEqual(['90', '10'])
})

test('a script that is stopped between the two leaves no debit, also after a restart', async () => {
  const { server, client } = await start({ 'lua-time-limit': 50 })
  await expect(client.eval(TRANSFER, 0, 1e12)).rejects.toThrow('Script killed')
  await client.incr('later')
  expect(await client.mget('from', 'to')).toEqual(['100', '0'])
  await server.kill()
  await server.start()
  expect(await clientOf(server).mget('from', 'to', 'later')).toEqual(['100', '0', '1'])
})

test('a script that is stopped because the host program holds most of the heap leaves no debit', async () => {
  const program = `
    import { createEngine } from ${JSON.stringify(new URL('../../../dist/engine.js', import.meta.url))}
    const engine = await createEngine()
    const client = engine.client()
    await client.mset('from', 100, 'to', 0)
    const sha = await client.script('LOAD', ${JSON.stringify(TRANSFER)})
    const held = []
    for (gc(); process.memoryUsage().heapUsed < 112 * 2 ** 20; ) held.push(new Array(2 ** 17).fill(0.5))
    console.log(await client.evalsha(sha, 0, 1e5).catch((error) => error.message.split(' script:')[0]))
    held.length = 0
    console.log(String(await client.mget('from', 'to')))
    await engine.close()`
  const flags = ['--max-old-space-size=128', '--expose-gc', '--input-type=module']
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, '-e', program])
  expect(stdout.trim().split('\n')).toEqual(['ERR Script killed: not enough memory', '100,0'])
})
