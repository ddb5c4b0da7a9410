import { spawnSync } from 'node:child_process'
import { cp, mkdir, readdir, stat, symlink } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { lockFolder } from '../../../src/server/persistence/folder-lock.js'
import { contentsOf, NOT_LOGGED, run } from '../../support/dataset.js'
import { startProcess } from '../../support/processes.js'
import { findProgram } from '../../support/programs.js'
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

test('a second server is refused the folder, under any name, until the first has stopped', async () => {
  const parent = await temporaryFolder()
  const [dir, alias] = [join(parent, 'data'), join(parent, 'alias')]
  const first = await openStored({ dir })
  await symlink(dir, alias)
  await expect(openStored({ dir })).rejects.toThrow(`Another server is using the folder ${dir}`)
  await expect(openStored({ dir: alias })).rejects.toThrow('Another server')
  await first.server.shutdown()
  await openStored({ dir })
})

test.for(['dump.rdb', 'appendonly.aof', 'appendonlydir/appendonly.aof.manifest'])(
  'a broken link or a folder as %s stops the start, and is named',
  async (name) => {
    for (const [make, what] of [
      [(path) => symlink('unmounted/file', path), 'a link to a file that is missing'],
      [mkdir, 'a folder'],
    ]) {
      const dir = await temporaryFolder()
      const path = join(dir, name)
      await mkdir(dirname(path), { recursive: true })
      await make(path)
      await expect(openStored({ dir })).rejects.toThrow(`Cannot load ${path}: it is ${what}`)
    }
  },
)

test('a copy of a folder in use is free', async () => {
  const [dir, copy] = [await temporaryFolder(), await temporaryFolder()]
  await (await openStored({ dir })).client.set('a', 1)
  await cp(dir, copy, { recursive: true })
  expect(await (await openStored({ dir: copy })).client.get('a')).toBe('1')
})

test('of servers that start at once, one gets the folder', async () => {
  const dir = await temporaryFolder()
  const locks = (await Promise.all(Array.from({ length: 4 }, () => lockFolder(dir)))).filter(Boolean)
  await Promise.all(locks.map((lock) => lock.release()))
  expect(locks).toHaveLength(1)
})

describe.runIf(process.platform === 'linux')('on Linux', () => {
  test.runIf(findProgram('flock'))('the lock is an flock, which other containers see', async () => {
    const dir = await temporaryFolder()
    const lock = await lockFolder(dir)
    expect(spawnSync('flock', ['-n', dir, 'true']).status).toBe(1)
    await lock.release()

    const other = await startProcess('flock', ['-F', dir, 'sh', '-c', 'echo held; exec sleep 60'], {
      ready: /held/,
    })
    const refused = await lockFolder(dir)
    await other.kill()
    expect(refused).toBeUndefined()
  })

  test('without the flock program, the folder is still locked', async () => {
    const dir = await temporaryFolder()
    vi.stubEnv('PATH', dir)
    onTestFinished(() => void vi.unstubAllEnvs())
    await openStored({ dir })
    expect(await lockFolder(dir)).toBeUndefined()
  })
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
