import { once } from 'node:events'
import { copyFileSync, writeFileSync } from 'node:fs'
import { connect as connectPlainly } from 'node:net'
import { connect as connectSecurely } from 'node:tls'
import { Redis } from 'ioredis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { connect } from '../../../src/index.js'
import { directivesOf } from '../../../src/server/config/object.js'
import { startServer } from '../../../src/server/embedded.js'
import { createEngine } from '../../../src/server/index.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { sentinel } from '../../../src/server/sentinel/index.js'
import { Server } from '../../../src/server/server.js'
import { waitFor } from '../../support/ask.js'
import { makeCertificates } from '../../support/certificates.js'
import { has } from '../../support/programs.js'
import { temporaryFolder } from '../../support/stored-engine.js'

const host = '127.0.0.1'

describe.runIf(has('openssl'))('TLS', () => {
  let files
  beforeAll(() => void (files = makeCertificates()))
  afterAll(() => files.remove())

  async function start(config = {}) {
    const logged = []
    const log = (_, text) => logged.push(text)
    const engine = await createEngine({ ...files.directives(), loglevel: 'verbose', log, ...config })
    onTestFinished(() => engine.close())
    return { engine, logged, admin: engine.client(), ...(await engine.listen()) }
  }

  /** What a connection with these options comes to, or `undefined` if its PING is not answered. */
  async function ping({ port }, options = files.client('client')) {
    const socket = connectSecurely({ host, port, ...options }).on('error', () => {})
    socket.write('PING\r\n')
    const reply = await new Promise((resolve) => socket.once('data', resolve).once('close', resolve))
    const outcome = String(reply) === '+PONG\r\n' && {
      name: socket.getPeerCertificate().subject?.CN,
      protocol: socket.getProtocol(),
      cipher: socket.getCipher().name,
    }
    socket.destroy()
    return outcome || undefined
  }

  test('serves ioredis and rediss://, and a plain port beside them', async () => {
    const { engine, url, port } = await start()
    expect(url).toBe(`rediss://${host}:${port}`)
    const tls = files.client('client')
    const redis = new Redis({ host, port, tls })
    const app = connect(url, { redis: { tls } })
    const plain = new Redis((await engine.listen({ tls: false })).url)
    onTestFinished(() => app.close().finally(() => [redis, plain].forEach((each) => each.disconnect())))
    const value = 'x'.repeat(3_000_000)
    await redis.set('large', value)
    expect([await redis.get('large'), await plain.get('large')].every((got) => got === value)).toBe(true)
    await app.cacheAside('key', () => 'first', { ttl: '1m' })
    expect(await app.cacheAside('key', () => 'second', { ttl: '1m' })).toBe('first')
    expect(await redis.client('INFO')).toContain(`laddr=${host}:${port} `)
    expect(await redis.config('GET', 'tls-port')).toEqual(['tls-port', String(port)])
  })

  test.each([
    ['yes', [true, false, false]],
    ['optional', [true, true, false]],
    ['no', [true, true, true]],
  ])('tls-auth-clients %s judges a known, a missing and a foreign certificate', async (demand, admitted) => {
    const server = await start({ 'tls-auth-clients': demand })
    for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
      const tries = ['client', undefined, 'stranger'].map((name) =>
        ping(server, { ...files.client(name), maxVersion }),
      )
      expect((await Promise.all(tries)).map(Boolean)).toEqual(admitted)
    }
  })

  test.each(['TLSv1.2', 'TLSv1.3'])(
    'a resumed session of %s is judged as its first handshake was',
    async (maxVersion) => {
      const server = await start()
      for (const [name, isAdmitted] of [
        ['client', true],
        [undefined, false],
        ['stranger', false],
      ]) {
        const options = { ...files.client(name), maxVersion }
        const first = connectSecurely({ host, port: server.port, ...options })
          .on('error', () => {})
          .resume()
        const session = await new Promise((resolve) =>
          first.once('session', resolve).once('close', () => resolve()),
        )
        first.destroy()
        expect(Boolean(await ping(server, { ...files.client(), maxVersion, session }))).toBe(isAdmitted)
      }
    },
  )

  test('takes a locked key, a folder of authorities, and files as Windows saves them', async () => {
    files.openssl('rehash .')
    writeFileSync(files.path('windows.pem'), `\ufeff${files.read('server.crt').replaceAll('\n', '\r\n')}`)
    const server = await start({
      'tls-cert-file': files.path('windows.pem'),
      'tls-key-file': files.path('locked.key'),
      'tls-key-file-pass': 'sesame',
      'tls-ca-cert-file': '',
      'tls-ca-cert-dir': files.folder,
    })
    expect(await ping(server, files.client('stranger'))).toMatchObject({ name: 'server' })
  })

  test('keeps to the protocols and ciphers that it is given', async () => {
    const [cipher, suite] = ['ECDHE-ECDSA-CHACHA20-POLY1305', 'TLS_AES_128_GCM_SHA256']
    const server = await start({ 'tls-ciphers': cipher })
    const older = { ...files.client('client'), maxVersion: 'TLSv1.2' }
    expect([await ping(server, older), await ping(server)]).toMatchObject([
      { cipher },
      { protocol: 'TLSv1.3' },
    ])
    await server.admin.config('SET', 'tls-protocols', 'tlsv1.3', 'tls-ciphersuites', suite)
    expect([await ping(server, older), await ping(server)]).toMatchObject([undefined, { cipher: suite }])
    await server.admin.config('SET', 'tls-protocols', 'TLSv1.2')
    expect(await ping(server)).toMatchObject({ protocol: 'TLSv1.2' })
  })

  test('CONFIG SET renews the certificate, also under the same name, or changes nothing', async () => {
    const [cert, key] = [files.path('live.cert'), files.path('live.key')]
    const install = (name) => {
      copyFileSync(files.path(`${name}.crt`), cert)
      copyFileSync(files.path(`${name}.key`), key)
    }
    install('server')
    const server = await start({ 'tls-cert-file': cert, 'tls-key-file': key })
    const earlier = new Redis({ host, port: server.port, tls: files.client('client'), retryStrategy: null })
    await earlier.ping()
    await expect(earlier.config('SET', 'hz', 30, 'tls-cert-file', files.path('renewed.crt'))).rejects.toThrow(
      "'tls-cert-file') - Unable to update TLS configuration: tls-key-file is not the key of tls-cert-file",
    )
    expect(await earlier.config('GET', 'hz', 'tls-cert-file')).toEqual(['hz', '10', 'tls-cert-file', cert])
    install('renewed')
    expect(await ping(server)).toMatchObject({ name: 'server' })
    await earlier.config('SET', 'tls-cert-file', cert)
    expect([await ping(server), await earlier.quit()]).toMatchObject([{ name: 'renewed' }, 'OK'])
  })

  test.each([
    [{ 'tls-cert-file': '' }, 'TLS needs tls-cert-file'],
    [{ 'tls-cert-file': 'missing' }, 'cannot use tls-cert-file: ENOENT'],
    [{ 'tls-cert-file': '.' }, 'is not a file'],
    [{ 'tls-cert-file': 'ca.key' }, 'cannot use tls-cert-file'],
    [{ 'tls-key-file': 'locked.key' }, 'cannot use tls-key-file with tls-key-file-pass'],
    [{ 'tls-client-cert-file': 'client.crt' }, 'TLS needs tls-client-key-file'],
    [{ 'tls-ca-cert-file': '' }, 'tls-ca-cert-file or tls-ca-cert-dir is needed'],
    [{ 'tls-ca-cert-file': 'ca.key' }, 'it holds no PEM certificate'],
    [{ 'tls-dh-params-file': 'ca.key' }, 'cannot use tls-dh-params-file'],
    [{ 'tls-protocols': 'SSLv3' }, 'tls-protocols takes any of'],
    [{ 'tls-ciphers': 'NONSENSE' }, 'cannot use tls-ciphers'],
    [{ 'tls-ciphersuites': 'TLS_NONSENSE' }, 'cannot use tls-ciphersuites'],
    [{ 'cluster-enabled': true }, 'tls-cluster and tls-replication must agree'],
    [{ network: memoryNetwork() }, 'TLS needs real sockets'],
  ])('says why it cannot start (%#)', async (config, reason) => {
    const directives = { dir: files.folder, ...files.directives(), 'tls-replication': true, ...config }
    await expect(createEngine(directives)).rejects.toThrow(reason)
  })

  test('answers a client that has finished writing, once its write is on disk', async () => {
    const { port } = await start({ dir: await temporaryFolder() })
    const socket = connectSecurely({ host, port, ...files.client('client') })
    expect((await socket.end('SET a 1\r\n').toArray()).join('')).toBe('+OK\r\n')
  })

  test('plain text is turned away, and silent connections neither pile up nor keep a client out', async () => {
    const server = await start({ maxclients: 3 })
    const open = () =>
      connectPlainly(server.port, host)
        .on('error', () => {})
        .resume()
    await once(open().end('PING\r\n'), 'close')
    expect(server.logged).toContainEqual(expect.stringContaining('No TLS connection'))
    const silent = Array.from({ length: 20 }, open)
    await waitFor('the oldest to go', () => silent.filter(({ closed }) => !closed).length === 8)
    expect(await ping(server)).toBeDefined()
    await server.engine.close()
    await waitFor('all to go', () => silent.every(({ closed }) => closed))
  })

  test('a replica shows its client certificate, and follows only a primary that it trusts', async () => {
    const [trusted, foreign] = [await start(), await start(files.directives('stranger'))]
    await Promise.all([trusted.admin.set('from', 'trusted'), foreign.admin.set('from', 'foreign')])
    const replica = await start({
      ...files.directives('stranger'),
      'tls-client-cert-file': files.path('client.crt'),
      'tls-client-key-file': files.path('client.key'),
      'tls-replication': true,
      replicaof: [host, foreign.port],
    })
    await waitFor('the refusal', () => replica.logged.some((line) => /No link.*certificate/.test(line)))
    await replica.admin.replicaof(host, trusted.port)
    expect(await waitFor('the data', () => replica.admin.get('from'))).toBe('trusted')
  })

  test('a cluster meets and migrates over it', async () => {
    const config = {
      'cluster-enabled': true,
      'cluster-node-timeout': 500,
      'tls-cluster': true,
      'tls-replication': true,
    }
    const [a, b] = [await start(config), await start(config)]
    const [, busPort] = /@(\d+)/.exec(await b.admin.cluster('NODES'))
    await a.admin.cluster('ADDSLOTSRANGE', 0, 16_383)
    await a.admin.cluster('MEET', host, b.port, busPort)
    await waitFor('the meeting', async () => (await b.admin.cluster('INFO')).includes('state:ok'))
    await expect(b.admin.get('a')).rejects.toThrow(`MOVED 15495 ${host}:${a.port}`)
    await a.admin.set('a', 1)
    await b.admin.cluster('SETSLOT', 15_495, 'IMPORTING', await a.admin.cluster('MYID'))
    expect(await a.admin.migrate(host, b.port, 'a', 0, 5000)).toBe('OK')
    await expect(a.admin.config('SET', 'tls-cluster', 'no')).rejects.toThrow('only at its start')
  })

  test('a sentinel watches over it', async () => {
    const config = { ...files.directives(), 'tls-replication': true }
    const primary = await start(config)
    const directives = directivesOf({ ...config, sentinel: ['monitor', 'main', host, primary.port, 1] })
    const watcher = new Server({ services: [sentinel], directives })
    onTestFinished(() => watcher.kill())
    await watcher.start()
    const [{ port }] = await watcher.listen({ hosts: [host], port: 0, tls: true })
    const redis = new Redis({ host, port, tls: files.client('client'), enableReadyCheck: false })
    onTestFinished(() => redis.disconnect())
    const [, runId] = /run_id:(\w+)/.exec(await primary.admin.info())
    await waitFor('its INFO', async () => (await redis.call('SENTINEL', 'MASTER', 'main')).includes(runId))
  })

  test('reads no file until something is to speak it', async () => {
    const server = await startServer({ 'tls-cert-file': 'missing' })
    onTestFinished(() => server.kill())
    await expect(server.listen({ hosts: [host], port: 0, tls: true })).rejects.toMatchObject({
      code: 'MISCONFIGURED',
    })
  })
})
