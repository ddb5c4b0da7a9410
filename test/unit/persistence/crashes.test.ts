import { describe, expect, test } from 'vitest'
import { jobsDone, persistenceInfo } from '../../support/dataset.js'
import { rdbFile, string } from '../../support/rdb-samples.js'
import { createStored, openStored } from '../../support/stored-engine.js'
import { diskError, MemoryDisk } from './memory-disk.js'

const STARTS = {
  'an empty folder': {},
  'a folder with a dump': { '/data/dump.rdb': rdbFile(10, 0, string('old'), string('kept')) },
}

/** Numbered transactions, each of which appends its number to two lists. It notes which were acknowledged. */
class Writer {
  acknowledged = []
  private sent = 0
  private client

  constructor(private readonly stored) {}

  async write() {
    const number = ++this.sent
    try {
      await this.connected().multi().rpush('left', number).rpush('right', number).exec()
      this.acknowledged.push(number)
    } catch {
      this.client.disconnect()
      this.client = undefined
      // A disk that failed once works again by the next try.
      this.stored.tick('10s')
    }
    // A client in the same process that never waits would keep the disk from running.
    await new Promise(setImmediate)
  }

  /** Writes on while the job that `command` starts is running. */
  async writeDuring(command) {
    await this.connected().call(command)
    for (let info; info?.aof_rewrite_in_progress !== '0' || info.rdb_bgsave_in_progress !== '0';) {
      await this.write()
      info = await persistenceInfo(this.connected())
    }
  }

  /** Until one is acknowledged, which shows that the server has recovered from any fault. */
  async writeOne() {
    const before = this.acknowledged.length
    for (let tries = 0; this.acknowledged.length === before; tries++) {
      expect(tries).toBeLessThan(100)
      await this.write()
    }
  }

  private connected() {
    return (this.client ??= this.stored.connect())
  }
}

async function lifeOfServer(stored, writer) {
  await writer.writeOne()
  await writer.writeDuring('BGREWRITEAOF')
  await writer.writeDuring('BGSAVE')
  await writer.writeOne()
  await stored.server.shutdown()
}

async function expectWhole(disk, { acknowledged, hasOld }, label) {
  const { server, client } = await openStored({ disk })
  const numbers = (await client.lrange('left', 0, -1)).map(Number)
  expect(numbers, label).toEqual(expect.arrayContaining(acknowledged))
  expect(numbers, label).toEqual([...new Set(numbers)].sort((a, b) => a - b))
  expect((await client.lrange('right', 0, -1)).map(Number), label).toEqual(numbers)
  expect(await client.get('old'), label).toBe(hasOld ? 'kept' : null)

  // The repaired log must take further writes.
  await client.rpush('left', 'more')
  const again = await openStored({ disk: disk.afterPowerCut() })
  expect(await again.client.llen('left'), label).toBe(numbers.length + 1)
  await Promise.all([server.kill(), again.server.kill()])
}

describe.each(Object.entries(STARTS))('from %s, through writes, a rewrite, a save and a stop', (_, files) => {
  const hasOld = '/data/dump.rdb' in files

  test('a kill or a power cut at any step loses nothing that was acknowledged', async () => {
    const disk = new MemoryDisk(files)
    const stored = createStored({ disk })
    const writer = new Writer(stored)
    const crashes = []
    disk.beforeStep = ({ index }) => {
      for (const left of [disk.afterKill(), disk.afterPowerCut(), disk.afterPowerCut(index)]) {
        crashes.push({
          left,
          acknowledged: [...writer.acknowledged],
          label: `step ${index}, ${disk.steps[index]}`,
        })
      }
    }
    await stored.server.start()
    await lifeOfServer(stored, writer)

    expect(disk.steps).toEqual(
      expect.arrayContaining(['remove appendonly.aof.1.incr.aof', 'rename dump.rdb']),
    )
    expect(writer.acknowledged.length).toBeGreaterThan(10)
    for (const { left, acknowledged, label } of crashes)
      await expectWhole(left, { acknowledged, hasOld }, label)
  })

  test('nor does a failure of any one step, and the server recovers', async () => {
    const failedKinds = new Set()
    for (let failing = 0, wasReached = true; wasReached; failing++) {
      const disk = new MemoryDisk(files)
      disk.beforeStep = ({ index, kind }) => {
        if (index !== failing) return
        failedKinds.add(kind)
        throw diskError('EIO')
      }
      const stored = createStored({ disk })
      const writer = new Writer(stored)
      await stored.server.start().then(
        () => lifeOfServer(stored, writer),
        (error) => expect(error.message).toBe('Cannot use the folder /data: EIO: the disk failed'),
      )
      wasReached = failing < disk.steps.length
      const label = `step ${failing}, ${disk.steps[failing]}`
      expect(disk.openFiles, label).toBe(0)
      await expectWhole(disk.afterPowerCut(), { acknowledged: writer.acknowledged, hasOld }, label)
    }
    expect([...failedKinds].sort()).toEqual([
      'create',
      'make folder',
      'remove',
      'rename',
      'sync',
      'sync folder',
      'write',
    ])
  })
})

test('with snapshots alone, a power cut at any step of a save leaves the old dump or the new', async () => {
  const disk = new MemoryDisk(STARTS['a folder with a dump'])
  const { client } = await openStored({ disk, appendonly: 'no' })
  await client.set('old', 'replaced')
  const crashes = []
  disk.beforeStep = ({ index }) =>
    void crashes.push(disk.afterPowerCut(), disk.afterPowerCut(index), disk.afterKill())
  await client.save()
  const valueIn = async (left) => (await openStored({ disk: left, appendonly: 'no' })).client.get('old')
  expect(new Set(await Promise.all(crashes.map(valueIn)))).toEqual(new Set(['kept', 'replaced']))
  expect(await valueIn(disk.afterPowerCut())).toBe('replaced')
})

test('a power cut while the log is being switched on loses neither the dump nor a later write', async () => {
  const disk = new MemoryDisk(STARTS['a folder with a dump'])
  const stored = await openStored({ disk, appendonly: 'no' })
  const writer = new Writer(stored)
  const crashes = []
  const crash = (seed?) =>
    crashes.push({
      acknowledged: [...writer.acknowledged],
      disks: [disk.afterPowerCut(seed), disk.afterKill()],
    })
  disk.beforeStep = ({ index }) => void crash(index)
  await stored.client.config('SET', 'appendonly', 'yes')
  await writer.write()
  crash()
  await jobsDone(stored.client)
  expect(writer.acknowledged).not.toEqual([])
  for (const [step, { acknowledged, disks }] of crashes.entries()) {
    for (const left of disks) await expectWhole(left, { acknowledged, hasOld: true }, `step ${step}`)
  }
})
