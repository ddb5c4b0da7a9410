import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { readConfigFile } from '../../../src/server/config/file.js'
import { parseFlags } from '../../../src/server/config/flags.js'
import { startServer } from '../../../src/server/embedded.js'
import { createEngine } from '../../../src/server/index.js'
import { LinkStream } from '../../../src/server/network/link-stream.js'
import { MemoryLink } from '../../../src/server/network/memory-link.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { sentinel } from '../../../src/server/sentinel/index.js'
import { Server } from '../../../src/server/server.js'
import { dataServices } from '../../../src/server/services.js'
import { Wire } from '../../compat/rig/wire.js'
import { ask, waitFor } from '../../support/ask.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'

const folder = mkdtempSync(join(tmpdir(), 'holdfast-users-'))
afterAll(() => rmSync(folder, { recursive: true }))

const HASH = '2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b'
const OPEN_DEFAULT = 'user default on nopass ~* &* +@all'
const CLEAN = 'user app on >secret ~app:* +get (+set ~b)\nuser ops off +@all -cluster|reset\n'
const LISTED = [
  `user app on #${HASH} ~app:* resetchannels -@all +get (~b resetchannels -@all +set)`,
  OPEN_DEFAULT,
  'user ops off resetchannels +@all -cluster|reset',
]

function save(name, bytes) {
  writeFileSync(join(folder, name), bytes)
  return join(folder, name)
}

/** Gives a function that sends one command, split at spaces, on a connection of its own. */
function talkTo(stream) {
  const wire = new Wire(stream)
  return Object.assign((command) => wire.call(...command.split(' ')), { wire })
}

async function start(config, services?) {
  const server = await startServer(config, services)
  onTestFinished(() => server.kill())
  return () => talkTo(server.openStream())
}

const startFrom = (configFile, ...flags) => startWith(dataServices, configFile, flags)

async function startWith(services, configFile, flags = []) {
  const directives = [...readConfigFile(configFile), ...parseFlags(flags).directives]
  const server = new Server({ services, directives, configFile })
  onTestFinished(() => server.kill())
  await server.start()
  return talkTo(server.openStream())
}

describe.each([
  ['an ACL file', async (bytes) => (await start({ aclfile: save('users.acl', bytes) }))()],
  ['a config file', (bytes) => startFrom(save('users.conf', bytes))],
])('users in %s', (_, open) => {
  test.each([
    ['as Redis saves it', CLEAN],
    ['with a BOM and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    ['with comments, tabs and blank lines', `# Ours\n\n  ${CLEAN.replaceAll(' ', ' \t').trimEnd()}`],
    ['in capitals', CLEAN.replace(/user|on\b|off|\+\S+/g, (word) => word.toUpperCase())],
  ])('load %s', async (_, bytes) => {
    expect(await (await open(bytes))('ACL LIST')).toEqual(LISTED)
  })

  test.each([
    ['user', ':2: user needs a name'],
    ['user first off', ":2: Duplicate user 'first'"],
    ['user a on +gett', ':2: Unknown command or category name in ACL, in rule 2 (+gett)'],
    ['user a (+get', ':2: Unmatched parenthesis'],
    ['user a on hunter2', /:2: Syntax error, in rule 2$/],
  ])('stop the start at `%s`', async (line, reason) => {
    await expect(async () => open(`user first on\n${line}\n`)).rejects.toThrow(reason)
  })

  test('are refused in UTF-16, with the cure', async () => {
    await expect(async () => open(Buffer.from(CLEAN, 'utf16le'))).rejects.toThrow('save the file as UTF-8')
  })
})

test('a missing ACL file, or users in two places, stop the start', async () => {
  await expect(start({ aclfile: join(folder, 'none.acl') })).rejects.toThrow('cannot read the ACL file')
  await expect(start({ aclfile: save('empty.acl', ''), user: 'a' })).rejects.toThrow('not in both')
})

test('ACL LOAD takes all of a file or none, and ACL SAVE writes what it reads', async () => {
  const aclfile = save('load.acl', CLEAN)
  const connect = await start({ aclfile })
  const [admin, app] = [connect(), connect()]
  await app('AUTH app secret')
  save('load.acl', 'user new on\nusr x\n')
  expect((await admin('ACL LOAD')).message).toMatch(
    /load\.acl:2: .*should start with user keyword.*no change/,
  )
  expect(await app('GET app:1')).toBe(null)

  rmSync(aclfile)
  expect(await admin('ACL SAVE')).toBe('OK')
  expect(readFileSync(aclfile, 'latin1')).toBe(`${LISTED.join('\n')}\n`)
  expect(statSync(aclfile).mode & 0o777).toBe(0o600)
  await admin('ACL SETUSER other')
  expect(await admin('ACL LOAD')).toBe('OK')
  expect(await admin('ACL LIST')).toEqual(LISTED)
  expect((await app.wire.read()).type).toBe('closed')
})

test('an ACL file that leaves out the default user does not undo requirepass', async () => {
  const client = (await start({ aclfile: save('partial.acl', CLEAN), requirepass: 'secret' }))()
  expect((await client('PING')).message).toMatch(/^NOAUTH/)
  expect([await client('AUTH secret'), await client('ACL LOAD'), await client('RESET')]).toEqual([
    'OK',
    'OK',
    'RESET',
  ])
  expect((await client('PING')).message).toMatch(/^NOAUTH/)
})

test.runIf(has('redis-server'))('ACL files cross to Redis and back', async () => {
  const aclfile = save('crossing.acl', CLEAN)
  const ours = (await start({ aclfile }))()
  await ours('ACL SAVE')
  const redis = await startRedis({ aclfile })
  onTestFinished(redis.stop)
  expect(await ask(redis, 'ACL', 'LIST')).toEqual(LISTED)
  await ask(redis, 'ACL', 'SETUSER', 'ops', '~*', '-@dangerous', '+info', '-failover', '+module|load')
  await ask(redis, 'ACL', 'SAVE')
  expect(await ours('ACL LOAD')).toBe('OK')
  expect([await ours('ACL DRYRUN ops INFO'), await ours('ACL DRYRUN ops KEYS *')]).toEqual([
    'OK',
    "This user has no permissions to run the 'keys' command",
  ])
})

describe('CONFIG REWRITE', () => {
  test('writes the users that changed, and keeps the lines that hold', async () => {
    const file = save('rewrite.conf', `# Mine\n${CLEAN}user gone\nuser default on >old ~* &* +@all\n`)
    const client = await startFrom(file, '--user', 'flag on +get')
    for (const command of [
      'AUTH old',
      'ACL SETUSER ops on ~"a\' &\xff',
      'ACL DELUSER gone',
      'CONFIG SET requirepass new',
    ])
      expect(await client(command)).not.toBeInstanceOf(Error)
    await client('ACL SETUSER default resetpass >new')
    expect(await client('CONFIG REWRITE')).toBe('OK')
    expect(readFileSync(file, 'latin1')).toMatch(
      /^# Mine\nuser app on >secret .*\nuser ops on .*\nrequirepass new\nsave ""\nappendonly no\n$/,
    )
    const restarted = await startFrom(file, '--user', 'flag on +get')
    await restarted('AUTH new')
    expect(await restarted('ACL LIST')).toEqual(await client('ACL LIST'))
  })

  test('writes a deleted file anew, with its users', async () => {
    const file = save('deleted.conf', CLEAN)
    const client = await startFrom(file)
    rmSync(file)
    expect(await client('CONFIG REWRITE')).toBe('OK')
    expect(await (await startFrom(file))('ACL LIST')).toEqual(LISTED)
  })

  test("that fails leaves the default user's password in the file", async () => {
    const text = 'user default on >old ~* &* +@all\n'
    const file = save('failing.conf', text)
    const client = await startFrom(file)
    await client('AUTH old')
    await client('CONFIG SET requirepass new')
    save('failing.conf', `${text}maxmemry 1gb\n`)
    expect((await client('CONFIG REWRITE')).message).toMatch(/unknown directive/)
    expect(readFileSync(file, 'latin1')).toBe(`${text}maxmemry 1gb\n`)
  })

  test('refuses to define a user of an included file again', async () => {
    const text = `include ${save('included.conf', CLEAN)}\n`
    const file = save('including.conf', text)
    const client = await startFrom(file)
    await client('ACL SETUSER app off')
    expect((await client('CONFIG REWRITE')).message).toMatch(/'app' has changed.*included\.conf:1/)
    expect(readFileSync(file, 'latin1')).toBe(text)
  })
})

describe('protected mode', () => {
  async function listen(config) {
    const engine = await createEngine({ network: memoryNetwork(), ...config })
    onTestFinished(() => engine.close())
    return engine.listen({ host: '0.0.0.0' })
  }

  test('goes by the default user, whatever requirepass says', async () => {
    await expect(listen({ user: 'app on >secret' })).rejects.toThrow('set requirepass')
    await expect(listen({ user: OPEN_DEFAULT.slice(5), requirepass: 'x' })).rejects.toThrow('take nopass')
    await listen({ user: 'default off' })
    await listen({ user: 'default on >secret' })
  })

  test("keeps a cluster's bus closed without requirepass, which is its only key", async () => {
    await expect(listen({ user: 'default off', 'cluster-enabled': true })).rejects.toThrow('set requirepass')
  })

  test('admits only local clients as a user with no password', async () => {
    let accept
    const network = { listen: async (address, handler) => ((accept = handler), { ...address, close() {} }) }
    const user = [['default', 'off'], 'guest on nopass +@all'.split(' '), 'app on >secret'.split(' ')]
    await listen({ network, user })
    function connectFrom(host) {
      const [near, far] = MemoryLink.pair({ host, port: 1 }, { host: '192.0.2.9', port: 2 })
      accept(far)
      return new LinkStream(near)
    }
    const [remote, local] = ['192.0.2.1', '127.0.0.1'].map((host) => talkTo(connectFrom(host)))
    expect((await remote('AUTH guest x')).message).toMatch(/^WRONGPASS/)
    expect([await remote('AUTH app secret'), await local('AUTH guest x')]).toEqual(['OK', 'OK'])
    await local('ACL SETUSER default on nopass')
    expect(String(await once(connectFrom('192.0.2.1'), 'data'))).toMatch(/^-DENIED/)
  })
})

test("a replica logs in as `masteruser`, and takes its primary's writes whatever its own users may do", async () => {
  const network = memoryNetwork()
  const user = ['default off', 'app on >a ~* +@all', 'replica on >r +psync +replconf +ping'].map((line) =>
    line.split(' '),
  )
  const primary = await createEngine({ network, user })
  onTestFinished(() => primary.close())
  const { host, port } = await primary.listen()
  const replica = (
    await start({ network, user, replicaof: [host, port], masteruser: 'replica', masterauth: 'r' })
  )()
  await replica('AUTH app a')
  await waitFor('the link', async () => (await replica('INFO replication')).includes('link_status:up'))
  await primary.client({ username: 'app', password: 'a' }).multi().set('k', 'v').incr('n').exec()
  await waitFor('the write', () => replica('GET k'))
  expect(await replica('CLIENT LIST TYPE master')).toContain('user=(superuser)')
})

test('a sentinel has users', async () => {
  const user = [['default', 'off'], 'app on >secret +sentinel|masters +acl|whoami'.split(' ')]
  const client = (await start({ user }, [sentinel]))()
  expect((await client('SENTINEL MASTERS')).message).toMatch(/^NOAUTH/)
  await client('AUTH app secret')
  expect([await client('SENTINEL MASTERS'), await client('ACL WHOAMI')]).toEqual([[], 'app'])
  expect((await client('SENTINEL REMOVE main')).message).toMatch(/^NOPERM/)
})

test('a sentinel saves its users with its state, and its state even where it cannot save them', async () => {
  const file = save('sentinel.conf', `include ${save('watchers.conf', 'user watcher on\n')}\n`)
  const client = await startWith([sentinel], file)
  await client('ACL SETUSER admin on >secret +@all')
  await client('ACL SETUSER default off')
  expect(await client('SENTINEL FLUSHCONFIG')).toBe('OK')
  await client('ACL SETUSER watcher off')
  expect(await client('SENTINEL CONFIG SET announce-port 7')).toBe('OK')

  const restarted = await startWith([sentinel], file)
  expect((await restarted('PING')).message).toMatch(/^NOAUTH/)
  await restarted('AUTH admin secret')
  expect(await restarted('SENTINEL CONFIG GET announce-port')).toEqual(['announce-port', '7'])
})

test.each([
  'ACL DRYRUN default AUTH app hunter2',
  'ACL DRYRUN default CONFIG SET requirepass hunter2',
  'COMMAND GETKEYS MIGRATE host 1 key 0 1 AUTH hunter2',
  'COMMAND GETKEYSANDFLAGS MIGRATE host 1 key 0 1 AUTH2 app hunter2',
])('the slow log hides the password in the request that %s asks about', async (request) => {
  const client = (await start({ 'slowlog-log-slower-than': 0 }))()
  await client(request)
  const [[, , , words]] = await client('SLOWLOG GET 1')
  expect(words.join(' ')).toBe(request.replace(/app|hunter2/g, '(redacted)'))
})
