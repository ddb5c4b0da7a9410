import { describe, expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { waitFor } from '../../support/ask.js'
import { clientOf } from '../../support/dataset.js'
import { isRedis } from '../../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../../support/redis-server.js'
import { temporaryFolder } from '../../support/stored-engine.js'
import { KEYS } from '../collections/sequences/common.js'
import { generate } from '../rig/fuzz.js'
import { deadlinesOf, fieldExpirySequences } from './field-expiry-sequences.js'

async function start(kind, directives = {}) {
  const config = { 'enable-debug-command': 'yes', ...REPLICATION_DIRECTIVES, ...directives }
  const server = kind === 'Redis' ? await startRedis(config) : await createEngine(config)
  const address = kind === 'Redis' ? server : await server.listen()
  const stop = () => (kind === 'Redis' ? server.kill() : server.close())
  onTestFinished(() => (kind === 'Redis' ? server.stop() : server.close()))
  return { client: clientOf(address), address, stop }
}

/** Without HINCRBYFLOAT from Redis 8.0.2, whose own replicas lose the field's deadline by it. */
async function write(client, seed, kind) {
  const commands = generate(seed, fieldExpirySequences())
    .flat()
    .map(({ args }) => args)
    .filter(([name]) => kind !== 'Redis' || name.toUpperCase() !== 'HINCRBYFLOAT')
  await Promise.allSettled(commands.map((args) => client.call(...args)))
  await client.hset('large', ...Array.from({ length: 2000 }, (_, at) => `f${at}`), 'a', 1, 'b', 2)
  await client.call('HEXPIRE', 'large', 9999, 'FIELDS', 2, 'a', 'f4')
}

const contentsOf = (client) =>
  Promise.all([
    client.call('DEBUG', 'DIGEST'),
    ...[...KEYS, 'large'].map((key) => client.call(...deadlinesOf(key).flat()).catch(String)),
  ])

describe.runIf(isRedis('8.0')).each([
  ['Redis', 'Holdfast'],
  ['Holdfast', 'Redis'],
])('deadlines of fields go from %s to %s', (from, to) => {
  test.for(['no', 'yes'])('in files, with appendonly %s', async (appendonly) => {
    const directives = { dir: await temporaryFolder(), appendonly, appendfsync: 'always' }
    const writer = await start(from, directives)
    await write(writer.client, 1, from)
    await writer.client.save()
    const written = await contentsOf(writer.client)
    await writer.stop()
    expect(await contentsOf((await start(to, directives)).client)).toEqual(written)
  })

  test('in a full sync and the stream after it', async () => {
    const [primary, replica] = await Promise.all([start(from), start(to)])
    await write(primary.client, 2, from)
    await replica.client.replicaof(primary.address.host, primary.address.port)
    await waitFor('the full sync', () => replica.client.exists('large'))
    expect(await contentsOf(replica.client)).toEqual(await contentsOf(primary.client))

    await write(primary.client, 3, from)
    await primary.client.hset('brief', 'a', 1)
    await primary.client.call('HPEXPIRE', 'brief', 20, 'FIELDS', 1, 'a')
    await waitFor('the expiry', async () => (await primary.client.exists('brief')) === 0)
    expect(await primary.client.multi().set('last', 1).exec()).toEqual([[null, 'OK']])
    await waitFor('the last write', () => replica.client.exists('last'))
    expect(await replica.client.exists('brief')).toBe(0)
    expect(await contentsOf(replica.client)).toEqual(await contentsOf(primary.client))
  })
})
