import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ask, waitFor } from '../support/ask.js'
import { CLI } from '../support/holdfast-server.js'
import { freePort, startProcess } from '../support/processes.js'

const DEBIAN_CONFIG = '/etc/redis/redis.conf'
const ENGINE = new URL('../../dist/engine.js', import.meta.url)

function folderFor({ onTestFinished }) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-cli-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

function runNode(args, cwd?) {
  return new Promise((resolve) => {
    execFile(process.execPath, args, { cwd, timeout: 20_000 }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    )
  })
}

async function serve(t, cwd, ...args) {
  const port = await freePort()
  const ready = /Ready to accept connections/
  const server = await startProcess(process.execPath, [CLI, 'server', ...args, '--port', port], {
    cwd,
    ready,
  })
  t.onTestFinished(() => server.kill())
  return { ...server, host: '127.0.0.1', port }
}

describe.concurrent('holdfast server', () => {
  test('keeps its data in the working folder, and stops cleanly on SIGTERM and SHUTDOWN', async (t) => {
    const folder = folderFor(t)
    const first = await serve(t, folder, '--pidfile', 'pid')
    await ask(first, 'SET', 'key', 'kept')
    expect(readFileSync(join(folder, 'pid'), 'utf8')).toBe(`${first.child.pid}\n`)
    expect(first.output()).toContain(`Listening on 127.0.0.1:${first.port}`)
    const idle = connect(first.port, first.host).on('error', () => {})
    await once(idle, 'connect')
    first.child.kill('SIGTERM')
    expect(await first.exited).toEqual([0, null])
    expect(existsSync(join(folder, 'pid'))).toBe(false)

    const second = await serve(t, folder)
    expect(await ask(second, 'GET', 'key')).toBe('kept')
    await expect(ask(second, 'SHUTDOWN', 'SAVE', 'NOSAVE')).rejects.toThrow('syntax error')
    await expect(ask(second, 'SHUTDOWN')).rejects.toThrow('Connection is closed')
    expect(await second.exited).toEqual([0, null])
  })

  test('lets flags override the file, rewrites it, and serves on a Unix socket', async (t) => {
    const folder = folderFor(t)
    writeFileSync(
      join(folder, 'redis.conf'),
      '\ufeffMAXMEMORY 1GB\r\nhz 20\r\nunixsocket s\r\nunixsocketperm 700\r\n',
    )
    const server = await serve(t, folder, 'redis.conf', '--hz', '30')
    expect(await ask(server, 'CONFIG', 'GET', 'hz')).toEqual(['hz', '30'])
    await ask(server, 'CONFIG', 'REWRITE')
    expect(readFileSync(join(folder, 'redis.conf'), 'utf8')).toMatch(/^MAXMEMORY 1GB\n[^]*^hz 30$/m)

    expect(statSync(join(folder, 's')).mode & 0o777).toBe(0o700)
    await server.kill()
    await serve(t, folder, 'redis.conf')
    const replies = await connect(join(folder, 's')).end('SET key value\r\n').toArray()
    expect(replies.join('')).toBe('+OK\r\n')
  })

  // The package lets only root and the redis user read the file.
  test.runIf(canRead(DEBIAN_CONFIG))("loads Debian's redis.conf, and stays in the foreground", async (t) => {
    const folder = folderFor(t)
    const server = await serve(t, folder, DEBIAN_CONFIG, '--dir', folder, '--logfile', '', '--pidfile', '')
    expect(await ask(server, 'INFO', 'server')).toContain(`process_id:${server.child.pid}`)
    expect(server.output().match(/daemonize/g)).toHaveLength(1)
  })

  test('creates its folder, and logs to a logfile there and nowhere else', async (t) => {
    const folder = folderFor(t)
    const server = { host: '127.0.0.1', port: await freePort() }
    const finished = runNode(
      [CLI, 'server', '--port', server.port, '--dir', 'new/data', '--logfile', 'log'],
      folder,
    )
    await waitFor('the log', () => readFileSync(join(folder, 'new/data/log'), 'utf8').includes('Ready'))
    await ask(server, 'SHUTDOWN').catch(() => {})
    expect(await finished).toEqual({ code: 0, stdout: '', stderr: '' })
  })

  test.for([
    [['--dir', CLI], 'cli.js as dir: EEXIST'],
    [['--tls-replication', 'yes', '--tls-cert-file', 'none'], 'cannot use tls-cert-file: ENOENT'],
    [['missing.conf'], 'missing.conf: cannot read the config file'],
    [['--bind', ''], 'no client could connect'],
  ])('says in one line why it does not start (%#)', async ([args, reason], t) => {
    const folder = folderFor(t)
    const { code, stderr } = await runNode([CLI, 'server', ...args, '--port', await freePort()], folder)
    expect([code, stderr.trim().split('\n')]).toEqual([1, [expect.stringContaining(reason)]])
    expect(readdirSync(folder)).toEqual([])
  })

  test('describes itself', async () => {
    expect((await runNode([CLI, 'server', '--help'])).stdout).toMatch(/^Usage: holdfast server/)
    expect((await runNode([CLI, 'sevrer'])).stderr).toContain('unknown command "sevrer"')
  })
})

describe.concurrent('an embedded engine', () => {
  const script = (body) => [
    '--input-type=module',
    '--eval',
    `const engine = await (await import('${ENGINE}')).createEngine(); const redis = engine.client(); ${body}`,
  ]

  test('that is idle lets its process end, and has written no file', async (t) => {
    const folder = folderFor(t)
    const body =
      "await redis.set('key', 'value', 'EX', 100); await redis.subscribe('news'); console.log('done')"
    expect(await runNode(script(body), folder)).toEqual({ code: 0, stdout: 'done\n', stderr: '' })
    expect(readdirSync(folder)).toEqual([])
  })

  test('keeps its process alive for a call without a timeout, and no longer', async () => {
    const body = `setTimeout(() => engine.client().rpush('list', 'item'), 200).unref()
      console.log(await redis.blpop('list', 0))`
    expect(await runNode(script(body))).toEqual({ code: 0, stdout: "[ 'list', 'item' ]\n", stderr: '' })
  })
})

function canRead(path) {
  try {
    return readFileSync(path).length > 0
  } catch {
    return false
  }
}
