import { connect } from 'node:net'
import { Redis } from 'ioredis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ask, waitFor } from '../support/ask.js'
import { CLI } from '../support/holdfast-server.js'
import { freePort, startProcess } from '../support/processes.js'
import { temporaryFolder } from '../support/stored-engine.js'

async function serve(cwd, setUp = ':') {
  const port = await freePort()
  const args = ['-c', `${setUp} && exec "$@"`, 'sh', process.execPath, CLI, 'server', '--port', port]
  const server = await startProcess('sh', args, { cwd, ready: /Ready to accept connections/ })
  onTestFinished(() => server.kill())
  return { ...server, host: '127.0.0.1', port }
}

describe.skipIf(process.platform === 'win32')('holdfast server', () => {
  test('outlives a hang-up and the reader of its output, and still stops cleanly', async () => {
    const server = await serve(await temporaryFolder())
    server.child.stdout.destroy()
    server.child.stderr.destroy()
    server.child.kill('SIGHUP')
    // Each of them logs a line.
    for (let saves = 0; saves < 3; saves++) expect(await ask(server, 'SAVE')).toBe('OK')
    server.child.kill('SIGTERM')
    expect(await server.exited).toEqual([0, null])
  })

  test('keeps files for saving when clients would take them all', async () => {
    const server = await serve(await temporaryFolder(), 'ulimit -n 256')
    expect(server.output()).toContain('maxclients is lowered to 192')
    const redis = new Redis(server.port, server.host, { retryStrategy: null })
    await redis.set('a', 1)
    const idle = Array.from({ length: 300 }, () =>
      connect(server.port, server.host)
        .on('error', () => {})
        .resume(),
    )
    onTestFinished(() => (redis.disconnect(), idle.forEach((socket) => socket.destroy())))
    await waitFor('the refusals', () => idle.filter(({ closed }) => closed).length === 300 - 191)
    await redis.bgrewriteaof()
    expect(await redis.save()).toBe('OK')
    await waitFor('the rewrite', async () => (await redis.info()).includes('aof_rewrite_in_progress:0'))
    expect(await redis.info()).toContain('aof_last_bgrewrite_status:ok')
    await expect(redis.config('SET', 'hz', 30, 'maxclients', 193)).rejects.toThrow('try with 192')
    expect(await redis.config('GET', 'hz')).toEqual(['hz', '10'])
  })
})
