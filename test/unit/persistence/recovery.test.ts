import { describe, expect, test } from 'vitest'
import { encodeCommand } from '../../../src/engine/resp/encoder.js'
import { persistenceInfo } from '../../support/dataset.js'
import { bytes, littleEndian, rdbFile, string } from '../../support/rdb-samples.js'
import { createStored, openStored } from '../../support/stored-engine.js'
import { MemoryDisk } from './memory-disk.js'

const DUMP = '/data/dump.rdb'
const [MANIFEST, BASE, FIRST, SECOND] = ['manifest', '1.base.rdb', '1.incr.aof', '2.incr.aof'].map(
  (ending) => `/data/appendonlydir/appendonly.aof.${ending}`,
)
const ONE_INCREMENT =
  'file appendonly.aof.1.base.rdb seq 1 type b\nfile appendonly.aof.1.incr.aof seq 1 type i\n'
const TWO_INCREMENTS = `${ONE_INCREMENT}file appendonly.aof.2.incr.aof seq 2 type i\n`

const commands = (...lines) => lines.map((line) => encodeCommand(line.split(' '))).join('')
const dumpOf = (key) => rdbFile(10, 0, string(key), string('1'))
const logOf = (increment, others?) => ({
  [MANIFEST]: ONE_INCREMENT,
  [BASE]: dumpOf('base'),
  [FIRST]: increment,
  ...others,
})
const SET_A = commands('SET a 1')
const AFTER_A = SET_A.length

async function open(files, directives?) {
  const disk = new MemoryDisk(files)
  const stored = await openStored({ disk, ...directives })
  return { ...stored, disk, keys: (await stored.client.keys('*')).sort() }
}

describe('what a start loads', () => {
  test('the log rather than the dump', async () => {
    expect((await open(logOf(SET_A, { [DUMP]: dumpOf('dumped') }))).keys).toEqual(['a', 'base'])
  })

  test("the log, and never destroys another program's dump beside it", async () => {
    const { client, disk, logged } = await open(logOf(SET_A, { [DUMP]: dumpOf('dumped') }))
    expect(logged).toContainEqual(expect.stringContaining('was not written by Holdfast'))
    await client.save()
    await client.save()
    const again = await open(disk.afterPowerCut().files())
    await again.client.save()
    expect(again.logged.join()).not.toContain('was not written by Holdfast')
    expect((await open({ [DUMP]: again.disk.files()[`${DUMP}.unloaded`] })).keys).toEqual(['dumped'])
  })

  test('a dump that is alone, without its expired keys, and the new log holds it too', async () => {
    const expired = [252, littleEndian(1000, 8), 0, string('expired'), string('5')]
    const { client, disk } = await open({ [DUMP]: rdbFile(10, expired, 0, string('dumped'), string('1')) })
    expect(await persistenceInfo(client)).toMatchObject({
      rdb_last_load_keys_expired: '1',
      rdb_last_load_keys_loaded: '1',
    })
    await client.incr('expired')
    await disk.remove(DUMP)
    expect(await (await open(disk.files())).client.mget('dumped', 'expired')).toEqual(['1', '1'])
  })

  test('with appendonly no, the dump, or else the log', async () => {
    const both = await open(logOf(SET_A, { [DUMP]: dumpOf('dumped') }), { appendonly: 'no' })
    expect(both.keys).toEqual(['dumped'])
    expect(both.logged).toContainEqual(expect.stringContaining('is not loaded'))
    expect((await open(logOf(SET_A), { appendonly: 'no' })).keys).toEqual(['a', 'base'])
  })

  test('the single file of Redis 6, with its snapshot and its scripts', async () => {
    const script = encodeCommand(['EVAL', "redis.call('SET', 'scripted', 1) error('then failed')", '0'])
    const { keys, disk } = await open({
      '/data/appendonly.aof': bytes(dumpOf('base'), SET_A, script, '*2\r\n$3'),
    })
    expect(keys).toEqual(['a', 'base', 'scripted'])
    expect((await open(disk.files())).logged).toContainEqual(
      expect.stringContaining(`3 keys from ${MANIFEST}`),
    )
  })

  test.each(['yes', 'no'])('not that file once it is outdated, after appendonly %s', async (appendonly) => {
    const { client, disk } = await open({ '/data/appendonly.aof': SET_A }, { appendonly })
    await client.set('newer', 1)
    await client.save()
    await disk.remove('/data/appendonlydir')
    expect((await open(disk.files())).keys).toEqual(['a', 'newer'])
  })

  test('a manifest as an editor saves it, with quoted names and history', async () => {
    const manifest = '\xef\xbb\xbf# mine\r\nFILE "my log" seq 4 type i\r\n\r\nfile gone seq 1 type h'
    const { keys, client, disk } = await open({
      [MANIFEST]: manifest,
      '/data/appendonlydir/my log': `#TS:1\r\n${SET_A}`,
    })
    expect(keys).toEqual(['a'])
    disk.beforeStep = ({ path }) =>
      path.endsWith('.base') ? Promise.reject(new Error('no base')) : undefined
    await client.bgrewriteaof()
    await expect
      .poll(() => String(disk.files()[MANIFEST]), { interval: 1 })
      .toBe('file "my log" seq 4 type i\nfile appendonly.aof.5.incr.aof seq 5 type i\n')
  })
})

describe('an unfinished last write', () => {
  test('is cut off wherever it stops, also before zeros', async () => {
    const transaction = commands('MULTI', 'SET b 12', 'EXEC')
    for (let length = 1; length < transaction.length; length++) {
      for (const zeros of ['', '\0'.repeat(99)]) {
        const { keys, disk, logged } = await open(logOf(SET_A + transaction.slice(0, length) + zeros))
        expect(keys).toEqual(['a', 'base'])
        expect(String(disk.afterPowerCut().files()[FIRST])).toBe(SET_A)
        expect(logged).toContain(
          `Cut off an unfinished write at the end of ${FIRST}: ${length + zeros.length} bytes at offset ${AFTER_A}`,
        )
      }
    }
  })

  const RESP = commands('SET x 1', 'DEL y', 'SET z 2')
  test.each([
    [['SET', 'b', RESP]],
    [['SET', 'b', `text\r\n${RESP}`]],
    [['SET', 'b', `text${RESP}`, 'PXAT', '99999999999999']],
    [['HSET', 'b', 'f', commands('DEL y', 'DEL z'), 'g', '1']],
  ])('is cut off inside a value that holds commands (%#)', async (argv) => {
    const write = encodeCommand(argv)
    const lineEnds = [...write.matchAll(/\r\n(?=.)/gs)].map(({ index }) => index + 2)
    for (const length of lineEnds) {
      const { keys, disk } = await open(logOf(SET_A + write.slice(0, length)))
      expect([keys, String(disk.files()[FIRST])]).toEqual([['a', 'base'], SET_A])
    }
  })

  test('that ends in whole commands is kept in a file of its own', async () => {
    const tail = encodeCommand(['SET', 'b', RESP]).slice(0, -2)
    const { disk } = await open(logOf(SET_A + tail))
    expect(String(disk.afterPowerCut().files()[`${FIRST}.cut-at-${AFTER_A}`])).toBe(tail)
  })

  test('is cut off before a file that nothing was written to yet', async () => {
    const { keys, disk } = await open(logOf(`${SET_A}*3\r\n`, { [MANIFEST]: TWO_INCREMENTS, [SECOND]: '' }))
    expect([keys, String(disk.files()[FIRST])]).toEqual([['a', 'base'], SET_A])
  })
})

test.each([
  [
    'a damaged command',
    logOf(`${SET_A}*3\r\n?3\r\n${SET_A}`),
    `${FIRST}: at offset ${AFTER_A + 4}, expected "$"`,
  ],
  [
    'a length that is too short',
    logOf(SET_A.replace('$3', '$2')),
    `${FIRST}: at offset 10, expected a line break`,
  ],
  [
    'a length that is too long',
    logOf(SET_A.replace('$1', '$999') + SET_A),
    `${FIRST}: at offset 13, a length runs`,
  ],
  [
    'a damaged digit in the length of a last argument',
    logOf(commands('SET a 0123456789').replace('$10', '$90') + SET_A),
    `${FIRST}: at offset 20, a length runs`,
  ],
  [
    'zeros before more commands',
    logOf(`${SET_A}\0\0\0${SET_A}`),
    `${FIRST}: at offset ${AFTER_A}, expected "*"`,
  ],
  [
    'an unknown command',
    logOf(SET_A + commands('JSON.SET a')),
    `at offset ${AFTER_A}, the command "JSON.SET" fails`,
  ],
  [
    'a command that fails',
    logOf(SET_A + commands('MULTI', 'LPOP a', 'EXEC')),
    `${AFTER_A}, the command "EXEC" fails: WRONGTYPE`,
  ],
  ['a database past the last', logOf(commands('SELECT 16')), 'DB index is out of range'],
  [
    'a file cut short before another',
    logOf(`${SET_A}*3\r\n`, { [MANIFEST]: TWO_INCREMENTS, [SECOND]: SET_A }),
    `${FIRST}: at offset ${AFTER_A}, the file ends within a command`,
  ],
  [
    'a base cut short',
    logOf('', { [BASE]: dumpOf('base').subarray(0, 12) }),
    `${BASE}: at offset 9, the file ends too soon`,
  ],
  ['an empty base', logOf('', { [BASE]: '' }), `${BASE}: at offset 0`],
  ['a missing file', logOf('', { [MANIFEST]: TWO_INCREMENTS }), `${SECOND}: it is missing`],
  ['a missing manifest', { [FIRST]: SET_A, [DUMP]: dumpOf('older') }, `${MANIFEST} is missing`],
  ['an empty manifest', logOf('', { [MANIFEST]: '' }), `${MANIFEST}: at offset 0, it lists no file`],
  ['a damaged manifest', logOf('', { [MANIFEST]: ONE_INCREMENT.slice(0, -15) }), `${MANIFEST}: at offset 44`],
  [
    'a manifest that points elsewhere',
    logOf('', { [MANIFEST]: 'file ../x seq 1 type i\n' }),
    'outside the folder',
  ],
  ['an empty dump', { [DUMP]: '' }, `${DUMP}: at offset 0, the file ends too soon`],
  [
    'a dump of a later version',
    { [DUMP]: rdbFile(13), '/data/temp-dump.rdb': '' },
    `${DUMP}: at offset 0, RDB version 13`,
  ],
  [
    'a torn tail under aof-load-truncated no',
    logOf(`${SET_A}*`),
    'aof-load-truncated is no',
    { 'aof-load-truncated': 'no' },
  ],
])('%s stops the start, says where, and changes nothing', async (_, files, message, directives?) => {
  const disk = new MemoryDisk(files)
  await expect(openStored({ disk, ...directives })).rejects.toMatchObject({
    code: 'MISCONFIGURED',
    message: expect.stringContaining(message),
  })
  expect([disk.steps, disk.openFiles]).toEqual([[], 0])
  expect(await disk.lock('/data')).toBeDefined()
})

describe('during a long load', () => {
  async function pauseHalfway() {
    const value = 'x'.repeat(16_000)
    const records = Array.from({ length: 40 }, (_, index) => [0, string(`key:${index}`), string(value)])
    const disk = new MemoryDisk({ [DUMP]: rdbFile(10, records) })
    const stored = createStored({ disk })
    let started
    const goOn = await new Promise((reached) => {
      disk.beforeRead = (_, position) => {
        if (position === 0) return stored.clock.advance('2s')
        disk.beforeRead = () => undefined
        return new Promise(reached)
      }
      started = stored.server.start()
    })
    return { ...stored, disk, goOn, started, client: stored.connect() }
  }

  test('clients are told LOADING, and INFO and the log show the progress', async () => {
    const { client, logged, goOn, started } = await pauseHalfway()
    await expect(client.get('key:0')).rejects.toThrow('LOADING')
    expect(await persistenceInfo(client)).toMatchObject({ loading: '1', loading_loaded_perc: '40.00' })
    expect(logged).toContainEqual(expect.stringMatching(/^Loading: 40%, about \d+ s left$/))
    goOn()
    await started
    expect(await client.dbsize()).toBe(40)
  })

  test('a stop saves nothing over the files', async () => {
    const { server, disk, goOn, started } = await pauseHalfway()
    const stopped = server.shutdown({ save: true })
    await expect.poll(() => server.isClosed, { interval: 1 }).toBe(true)
    goOn()
    await Promise.all([stopped, started])
    expect([disk.steps, disk.openFiles]).toEqual([[], 0])
  })
})
