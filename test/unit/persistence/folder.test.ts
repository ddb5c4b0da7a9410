import { cp, readdir, stat, symlink } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, test, vi } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { lockFolder } from '../../../src/server/persistence/folder-lock.js'
import { contentsOf, NOT_LOGGED, run } from '../../support/dataset.js'
import { openStored, temporaryFolder } from '../../support/stored-engine.js'

test('createEngine({ dir }) keeps its data, in files private to their owner', async () => {
  const dir = join(await temporaryFolder(), 'made', 'for it')
  const first = await createEngine({ dir })
  await first.client().set('greeting', 'hello')
  await first.close()
  const names = ['..', '.', ...(await readdir(dir, { recursive: true }))]
  const modes = await Promise.all(names.map(async (name) => (await stat(join(dir, name))).mode & 0o077))
  expect(modes).toEqual(Array(7).fill(0))

  await using second = await createEngine({ dir })
  expect(await second.client().get('greeting')).toBe('hello')
})

test('it works while fake timers stand still', async () => {
  const dir = await temporaryFolder()
  vi.useFakeTimers()
  try {
    await using engine = await createEngine({ dir })
    expect(await run(engine.client(), [['SET', 'a', 1], ['SAVE']])).toEqual(['OK', 'OK'])
  } finally {
    vi.useRealTimers()
  }
})

test.each([
  ['a short path', 'data'],
  ['a path too long for a socket', 'long'.repeat(40)],
])('a second server is refused a folder with %s, under any name', async (_, name) => {
  const parent = await temporaryFolder()
  const [dir, alias] = [join(parent, name), join(parent, 'alias')]
  const first = await openStored({ dir })
  await symlink(dir, alias)
  await expect(openStored({ dir })).rejects.toThrow(`Another server is using the folder ${dir}`)
  await expect(openStored({ dir: alias })).rejects.toThrow('Another server')
  await first.server.shutdown()
  expect((await readdir(dir)).sort()).toEqual(['appendonlydir', 'dump.rdb'])
  await openStored({ dir })
})

test('of servers that start at once, no two get the folder', async () => {
  const dir = await temporaryFolder()
  const locks = (await Promise.all(Array.from({ length: 4 }, () => lockFolder(dir)))).filter(Boolean)
  await Promise.all(locks.map((lock) => lock.release()))
  expect(locks.length).toBeLessThan(2)
})

// The folder must never be written again: see test/fixtures/README.md.
test.each([
  ['log', 'yes'],
  ['dump', 'no'],
])('the %s of version 0.1.0 opens whole', async (_, appendonly) => {
  const dir = await temporaryFolder()
  const fixture = fileURLToPath(new URL('../../fixtures/folder-0.1.0', import.meta.url))
  await cp(fixture, dir, { recursive: true })
  const { client } = await openStored({ dir, appendonly })
  const { default: expected } = await import('../../fixtures/folder-0.1.0.json')
  expect(await contentsOf(client, NOT_LOGGED)).toEqual(expected)
})
