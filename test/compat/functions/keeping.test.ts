import { describe, expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { waitFor } from '../../support/ask.js'
import { clientOf, jobsDone } from '../../support/dataset.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'
import { openStored, temporaryFolder } from '../../support/stored-engine.js'

const codeOf = (name, result) =>
  `#!lua name=${name}\nredis.register_function{function_name = '${name}', flags = {'no-writes'},
     callback = function() return '${result}' end}`
const load = (client, name, result = name) => client.function('LOAD', 'REPLACE', codeOf(name, result))

/** What each function answers, by its name. */
async function resultsOf(client) {
  const names = (await client.function('LIST')).map((library) => library[1])
  return Object.fromEntries(
    await Promise.all(names.map(async (name) => [name, await client.fcall_ro(name, 0)])),
  )
}

async function loadFirst(client) {
  for (const name of ['kept', 'replaced', 'deleted']) await load(client, name)
}

async function changeAll(client) {
  await load(client, 'restored')
  const dump = await client.callBuffer('FUNCTION', 'DUMP')
  await client.function('FLUSH')
  await client.function('RESTORE', dump)
  await load(client, 'replaced', 'anew')
  await client.function('DELETE', 'deleted')
  await client.flushall()
}
const FIRST = { kept: 'kept', replaced: 'replaced', deleted: 'deleted' }
const CHANGED = { kept: 'kept', replaced: 'anew', restored: 'restored' }

async function openRedis(directives = {}) {
  const server = await startRedis(directives)
  onTestFinished(() => server.stop())
  return { server, client: clientOf(server) }
}

test('libraries outlast DEBUG RELOAD, DEBUG LOADAOF, a rewrite of the log and a kill', async () => {
  const dir = await temporaryFolder()
  const { client, server } = await openStored({ dir, appendonly: 'yes' })
  await client.function('LOAD', codeOf('kept', 'kept'))
  await client.debug('LOADAOF')
  await loadFirst(client)
  await client.debug('RELOAD')
  expect(await resultsOf(client)).toEqual(FIRST)
  await client.bgrewriteaof()
  await jobsDone(client)
  await changeAll(client)
  await server.kill()
  expect(await resultsOf((await openStored({ dir, appendonly: 'yes' })).client)).toEqual(CHANGED)
})

// The same library ends redis-server 7.0.15, so it is not compared.
test('a library that never ends loading is refused, and the one that it would replace stays', async () => {
  const { client } = await openStored({ dir: await temporaryFolder() })
  await load(client, 'kept')
  await expect(client.function('LOAD', 'REPLACE', '#!lua name=kept\nwhile true do end')).rejects.toThrow(
    'ERR Error registering functions: ERR FUNCTION LOAD timeout',
  )
  expect(await resultsOf(client)).toEqual({ kept: 'kept' })
})

// redis-server 7.0.15 takes this library, and ends when it is deleted.
test('a library is refused if two of its functions differ only in letter case', async () => {
  const { client } = await openStored({ dir: await temporaryFolder() })
  const code = `${codeOf('get', 'first')} redis.register_function('GET', function() return 'second' end)`
  await expect(client.function('LOAD', code)).rejects.toThrow('Function already exists in the library')
})

describe.runIf(has('redis-server'))('libraries cross to redis-server and back', () => {
  test.each([
    ['a dump', { appendonly: 'no' }, 'SAVE'],
    ['a log', { appendonly: 'yes', 'aof-use-rdb-preamble': 'no' }, 'PING'],
  ])('in %s', async (_, directives, finish) => {
    const redis = await openRedis(directives)
    await loadFirst(redis.client)
    await redis.client.call(finish)
    await redis.server.kill()
    const { client, server } = await openStored({ dir: redis.server.dir, appendonly: directives.appendonly })
    expect(await resultsOf(client)).toEqual(FIRST)
    await changeAll(client)
    await client.call(finish)
    await server.kill()
    await redis.server.start()
    expect(await resultsOf(clientOf(redis.server))).toEqual(CHANGED)
  })

  test.each(['Holdfast', 'Redis'])('in a full sync and the stream from %s', async (kind) => {
    const directives = { 'repl-diskless-sync-delay': 0 }
    const engine = await createEngine(directives)
    onTestFinished(() => engine.close())
    const addresses = [await engine.listen(), (await openRedis(directives)).server]
    if (kind === 'Redis') addresses.reverse()
    const [primary, replica] = addresses.map(clientOf)
    await loadFirst(primary)
    await load(replica, 'stale')
    await replica.replicaof(addresses[0].host, addresses[0].port)
    await waitFor('the sync', async () => (await replica.info('replication')).includes('link_status:up'))
    expect(await resultsOf(replica)).toEqual(FIRST)
    await changeAll(primary)
    await expect.poll(() => resultsOf(replica), { interval: 20, timeout: 10_000 }).toEqual(CHANGED)
    await expect(load(replica, 'refused')).rejects.toThrow('READONLY')
  })
})
