import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { streamConnector } from '../../../src/server/client.js'
import { parseConfig, readConfigFile } from '../../../src/server/config/file.js'
import { parseFlags } from '../../../src/server/config/flags.js'
import { startServer } from '../../../src/server/embedded.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { sentinel } from '../../../src/server/sentinel/index.js'
import { readState } from '../../../src/server/sentinel/read-state.js'
import { writeState } from '../../../src/server/sentinel/write-state.js'
import { Server } from '../../../src/server/server.js'
import { waitFor } from '../../support/ask.js'

const ID = 'a'.repeat(40)
const MONITOR = 'sentinel monitor m 127.0.0.1 7000 2'
const LOOPBACK = { hosts: ['127.0.0.1'], port: 0 }

const read = (lines, flags = '') =>
  readState(
    [...parseConfig(lines.join('\n'), 's.conf'), ...parseFlags(flags.split(' ').filter(Boolean)).directives],
    ID,
  )

function fileOf(text) {
  const dir = mkdtempSync(join(tmpdir(), 'holdfast-sentinel-'))
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }))
  const file = join(dir, 'sentinel.conf')
  writeFileSync(file, text)
  return file
}

describe('the config file', () => {
  test('may have a BOM, CRLF, capitals and any order', () => {
    const saved = ['\xef\xbb\xbfSENTINEL Auth-Pass m x\r', '\r', 'Sentinel MONITOR\tm 127.0.0.1 7000 2 \r']
    expect(read(saved)).toEqual(read([MONITOR, 'sentinel auth-pass m x']))
  })

  test.each([
    ['sentinel monitor m 127.0.0.1 7001 2', 'this name is monitored twice'],
    ['sentinel monitor n 127.0.0.1 7001', 'the form is: sentinel monitor name host port quorum'],
    ['sentinel monitor n 127.0.0.1 7001 0', 'the quorum must be a whole number from 1'],
    ['sentinel monitor n 127.0.0.1 70000 1', 'the port must be from 1 to 65535'],
    [
      'sentinel monitor n db 7001 1',
      'the host must be an IP address, or a name with "sentinel resolve-hostnames yes"',
    ],
    ['sentinel monitor a,b 127.0.0.1 7001 1', 'a name cannot be empty, or hold spaces or commas'],
    ['sentinel down-after-milliseconds m 5s', 'down-after-milliseconds must be a whole number from 1'],
    [
      'sentinel parallel-syncs m 1 # one',
      'the form is: sentinel parallel-syncs name value; a comment needs a line of its own',
    ],
    ['sentinel auth-pass secret m', 'no "sentinel monitor" line has this name'],
    ['sentinel myid short', 'myid must be 40 letters and digits'],
    ['sentinel nosuch m', 'unknown sentinel option "nosuch"'],
    [
      'sentinel notification-script m /x',
      'notification-script needs scripts, which this sentinel does not run',
    ],
  ])('refuses %s', (line, reason) => expect(() => read([MONITOR, line])).toThrow(`s.conf:2: ${reason}`))

  test('gives back what was saved in it, and does not grow', () => {
    const state = read([
      ...[MONITOR, 'sentinel auth-pass m "a \\"b\\"\\n\\xff"', 'sentinel rename-command m config hidden'],
      ...['sentinel config-epoch m 3', 'sentinel leader-epoch m 4', 'sentinel current-epoch 5'],
      ...[
        'sentinel known-slave m ::1 7001',
        'sentinel known-sentinel m 127.0.0.1 27001 b',
        'sentinel announce-port 9',
      ],
    ])
    const file = fileOf(`# Mine\r\n${MONITOR}\r\nport 27000`)
    writeState(file, state)
    const once = readFileSync(file, 'latin1')
    writeState(file, state)
    expect(readState(readConfigFile(file), 'other')).toEqual(state)
    expect([readFileSync(file, 'latin1'), once.split('\n', 2)]).toEqual([once, ['# Mine', 'port 27000']])
  })

  test("a flag's address replaces the file's and its nodes, but not one that a failover chose", () => {
    const lines = [MONITOR, 'sentinel known-replica m 127.0.0.1 7001']
    const flag = '--sentinel monitor m 127.0.0.1 8000 1'
    expect(read(lines, flag).groups).toMatchObject([{ primary: { port: 8000 }, replicas: [] }])
    expect(read([...lines, 'sentinel config-epoch m 1'], flag).groups).toMatchObject([
      { primary: { port: 7000 }, replicas: [{ port: 7001 }], options: { quorum: 1 } },
    ])
  })
})

describe('a sentinel', () => {
  function create(file, network = memoryNetwork()) {
    const log = []
    const options = { services: [sentinel], network, log: (_, text) => log.push(text) }
    const server = new Server({ ...options, directives: readConfigFile(file), configFile: file })
    onTestFinished(() => server.kill())
    return { server, log }
  }

  async function start(lines, network?) {
    const file = fileOf(lines.join('\n'))
    const { server, log } = create(file, network)
    await server.start(() => server.listen(LOOPBACK))
    return { file, server, log, redis: clientOf(server) }
  }

  function clientOf(server) {
    const redis = new Redis({ Connector: streamConnector(() => server.openStream()), retryStrategy: null })
    onTestFinished(() => redis.disconnect())
    return redis.on('error', () => {})
  }

  async function startNode(network, config?) {
    const node = await startServer({ network, ...config })
    onTestFinished(() => node.kill())
    return (await node.listen(LOOPBACK))[0]
  }

  test('does not start on a file that it cannot write', async () => {
    const file = fileOf(MONITOR)
    const { server } = create(file)
    rmSync(file)
    await expect(server.start()).rejects.toThrow(
      'a sentinel keeps its state in this file, and cannot write it',
    )
  })

  test('gives no vote and no OK that it could not save', async () => {
    const { file, redis } = await start([MONITOR])
    rmSync(file)
    expect(await redis.sentinel('is-master-down-by-addr', '127.0.0.1', 7000, 1, 'other')).toEqual([0, '*', 1])
    await expect(redis.sentinel('flushconfig')).rejects.toThrow('Failed to save config file')
  })

  test('lets no other machine in without a password', async () => {
    const { server } = await start([MONITOR])
    await expect(server.listen({ hosts: ['0.0.0.0'], port: 0 })).rejects.toThrow('without a password')
  })

  test('takes all of a SET or none, and keeps the password out of its events', async () => {
    const { file, redis, log } = await start([MONITOR])
    await expect(redis.sentinel('set', 'm', 'quorum', 5, 'parallel-syncs', 0)).rejects.toThrow(
      'Invalid argument',
    )
    await redis.sentinel('set', 'm', 'auth-pass', 'secret')
    expect(readFileSync(file, 'utf8')).toContain(`${MONITOR}\nsentinel auth-pass m secret\n`)
    expect(log.filter((line) => line.startsWith('+set'))).toEqual([
      '+set master m 127.0.0.1 7000 auth-pass ******',
    ])
  })

  test('names a missing auth-pass, and reaches the node once it is set', async () => {
    const network = memoryNetwork()
    const { host, port } = await startNode(network, { requirepass: 'secret' })
    const { redis, log } = await start([`sentinel monitor m ${host} ${port} 1`], network)
    await waitFor('a warning', () => log.some((line) => line.endsWith('check sentinel auth-pass m')))
    await redis.sentinel('set', 'm', 'auth-pass', 'secret')
    await waitFor('its INFO', async () =>
      /runid,\w{40},flags,master,/.test(await redis.sentinel('master', 'm')),
    )
  })

  test('resolves names when told to, and announces them when told to', async () => {
    const network = memoryNetwork()
    const { port } = await startNode(network)
    const { redis } = await start(['sentinel resolve-hostnames yes'], network)
    await redis.sentinel('monitor', 'm', 'localhost', port, 1)
    expect(await redis.sentinel('get-master-addr-by-name', 'm')).toEqual(['127.0.0.1', `${port}`])
    await redis.sentinel('config', 'set', 'announce-hostnames', 'yes')
    expect(await redis.sentinel('get-master-addr-by-name', 'm')).toEqual(['localhost', `${port}`])
    await expect(redis.sentinel('config', 'set', 'resolve-hostnames', 'no')).rejects.toThrow('must stay on')
    await waitFor('its INFO', async () => /runid,\w{40},/.test(await redis.sentinel('master', 'm')))
  })

  test('tells subscribers of a later primary, and ignores hellos that are damaged or behind', async () => {
    const { server, redis } = await start([MONITOR])
    const subscriber = clientOf(server)
    await subscriber.subscribe('+switch-master')
    const message = new Promise((resolve) => subscriber.on('message', (_, text) => resolve(text)))
    const ends = [
      '127.0.0.1,7001,0',
      '127.0.0.1,0,1',
      'no host,7001,1',
      '127.0.0.1,7001,1e3',
      '127.0.0.1,7001,1,more',
      '127.0.0.1,7002,1',
    ]
    for (const end of ends) await redis.publish('__sentinel__:hello', `127.0.0.1,27001,${ID},1,m,${end}`)
    expect(await message).toBe('m 127.0.0.1 7000 127.0.0.1 7002')
  })

  test('takes a server that speaks no RESP for down', async () => {
    const network = memoryNetwork()
    const { port } = await network.listen({ port: 0 }, (link) =>
      link.write('HTTP/1.1 400 Bad Request\r\n\r\n'),
    )
    const { log } = await start(
      [`sentinel monitor m 127.0.0.1 ${port} 2`, 'sentinel down-after-milliseconds m 50'],
      network,
    )
    await waitFor('+sdown', () => log.includes(`+sdown master m 127.0.0.1 ${port}`))
  })
})
