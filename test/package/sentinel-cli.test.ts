import { spawnSync } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { startNodes } from '../../src/testing/index.js'
import { ask, waitFor } from '../support/ask.js'
import { CLI } from '../support/holdfast-server.js'
import { freePort, startProcess } from '../support/processes.js'

const DEBIAN_CONF = '/etc/redis/sentinel.conf'

function isReadable(path) {
  try {
    return readFileSync(path).length > 0
  } catch {
    return false
  }
}

test('without a config file it says why it needs one', () => {
  const { status, stderr } = spawnSync(process.execPath, [CLI, 'sentinel'], { encoding: 'utf8' })
  expect([status, stderr]).toEqual([1, expect.stringContaining('needs a config file to keep its state in')])
})

test.runIf(isReadable(DEBIAN_CONF))(
  "Debian's sentinel.conf runs with flags, and a failover outlives a kill",
  async () => {
    const dir = mkdtempSync(join(tmpdir(), 'holdfast-sentinel-'))
    onTestFinished(() => rmSync(dir, { recursive: true }))
    const { nodes, close } = await startNodes(2)
    onTestFinished(close)
    const [primary, replica] = nodes
    await ask(replica, 'REPLICAOF', primary.host, primary.port)
    await waitFor('the replica', async () => (await ask(replica, 'ROLE'))[3] === 'connected')

    // Were the flag to fail, the file's own address must not be one that another program may listen on.
    const stock = readFileSync(DEBIAN_CONF, 'utf8').replaceAll(' 6379', ` ${await freePort()}`)
    const file = join(dir, 'sentinel.conf')
    writeFileSync(file, stock, { mode: 0o640 })
    const address = { host: '127.0.0.1', port: await freePort() }
    const flags = [
      ...['--port', address.port, '--dir', dir, '--logfile', '', '--pidfile', 'pid'],
      ...['--sentinel', 'monitor', 'mymaster', primary.host, primary.port, 1],
    ]
    async function start() {
      const started = await startProcess(process.execPath, [CLI, 'sentinel', file, ...flags.map(String)], {
        ready: /Ready to accept/,
      })
      onTestFinished(() => started.kill())
      return started
    }
    const primaryPort = async () =>
      Number((await ask(address, 'SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'mymaster'))[1])

    const first = await start()
    expect(first.output()).toMatch(/Listening on 127\.0\.0\.1:\d+(, \[::1\]:\d+)?\n/)
    expect(await primaryPort()).toBe(primary.port)
    await waitFor('a failover to start', () => ask(address, 'SENTINEL', 'FAILOVER', 'mymaster'))
    await waitFor('the switch', () => first.output().includes('+switch-master'))
    await first.kill()

    const second = await start()
    expect(await primaryPort()).toBe(replica.port)
    const comments = (text) => text.match(/^#.*/gm)
    expect(comments(readFileSync(file, 'utf8'))).toEqual(comments(stock))
    expect(statSync(file).mode & 0o777).toBe(0o640)
    await second.kill('SIGTERM')
    expect([await second.exited, existsSync(join(dir, 'pid'))]).toEqual([[0, null], false])
  },
)
