import { cpSync, existsSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { waitFor } from '../../support/ask.js'
import { openStored, temporaryFolder } from '../../support/stored-engine.js'

async function open(directives = {}) {
  const dir = join(await temporaryFolder(), 'data')
  const stored = await openStored({ dir, save: '', ...directives })
  await stored.client.set('before', 1)
  async function keysAfterKill() {
    await stored.server.kill()
    return (await (await openStored({ dir })).client.keys('*')).sort()
  }
  return { ...stored, dir, log: join(dir, 'appendonlydir'), keysAfterKill }
}

const remove = (path) => rmSync(path, { recursive: true })

test.each([
  ['its folder is deleted', 'always', ({ log }) => remove(log)],
  ['its folder is deleted', 'everysec', ({ log }) => remove(log)],
  ['all of dir is deleted', 'always', ({ dir }) => remove(dir)],
  [
    'a copy takes its place',
    'always',
    ({ log }) => (renameSync(log, `${log}.old`), cpSync(`${log}.old`, log, { recursive: true })),
  ],
])('when %s under %s, the next write waits for a new log', async (_, appendfsync, spoil) => {
  const stored = await open({ appendfsync })
  spoil(stored)
  await Promise.all([stored.client.set('after', 1), stored.connect().set('other', 1)])
  expect(await stored.keysAfterKill()).toEqual(['after', 'before', 'other'])
  expect(stored.logged.filter((line) => line.includes('have gone'))).toHaveLength(1)
})

test.each(['appendonly.aof.manifest', 'appendonly.aof.1.base.rdb'])(
  'an idle server misses %s',
  async (name) => {
    const { log, tick, logged, keysAfterKill } = await open()
    remove(join(log, name))
    tick('1s')
    await waitFor('a new log', () => logged.includes('Background AOF rewrite finished successfully'))
    expect(await keysAfterKill()).toEqual(['before'])
  },
)

test('a stop misses them too', async () => {
  const { log, server, keysAfterKill } = await open()
  remove(join(log, 'appendonly.aof.manifest'))
  await server.shutdown()
  expect(await keysAfterKill()).toEqual(['before'])
})

test('a folder that another server has taken since is left to it, and writes are refused', async () => {
  const { dir, log, client, connect } = await open()
  renameSync(dir, `${dir}.old`)
  await openStored({ dir })
  await expect(client.set('after', 1)).rejects.toThrow('Connection is closed')
  await expect(connect().set('after', 1)).rejects.toThrow(/^MISCONF .*Another server/)
  expect(existsSync(join(log, 'appendonly.aof.2.incr.aof'))).toBe(false)
})
