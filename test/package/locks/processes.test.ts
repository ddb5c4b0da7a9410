import { execFile } from 'node:child_process'
import { hostname } from 'node:os'
import { promisify } from 'node:util'
import pg from 'pg'
import { describe, expect, test } from 'vitest'
import { SCHEMA } from '../../../examples/fenced-write/accounts.js'
import { connect } from '../../../src/index.js'
import { ask } from '../../support/ask.js'
import { ROOT } from '../../support/consumer.js'
import { contract } from '../../support/contract.js'
import { CLI, startHoldfast } from '../../support/holdfast-server.js'
import { startPostgres } from '../../support/postgres.js'
import { has } from '../../support/programs.js'
import { SERVERS, startWorkers } from '../../support/workers.js'

const WORKER = new URL('./worker.js', import.meta.url)

async function node(...args) {
  const options = { cwd: ROOT, env: { ...process.env, REDIS_URLS: undefined }, timeout: 25_000 }
  return (await promisify(execFile)(process.execPath, args, options)).stdout
}

/** Stops the thing when the test ends. */
async function started(starting, { onTestFinished }) {
  const thing = await starting
  onTestFinished(() => thing.stop())
  return thing
}

describe('locks across processes', () => {
  test.for(SERVERS)(
    'a counter that four processes increment on $name loses nothing',
    async ({ start }, context) => {
      const server = await started(start(), context)
      const workers = await started(startWorkers(4, WORKER, { url: server.url }), context)
      await workers.all('increment', 50)
      expect(await ask(server, 'GET', 'counter')).toBe('200')
    },
  )

  test.runIf(has('postgres'))("PostgreSQL refuses a frozen holder's late write", async (context) => {
    const [server, postgres] = await Promise.all([
      started(startHoldfast(), context),
      started(startPostgres(), context),
    ])
    const db = new pg.Client(postgres.url)
    await db.connect()
    context.onTestFinished(() => db.end())
    await db.query(`${SCHEMA}; INSERT INTO holdfast_accounts (id, balance) VALUES ('ada', 100)`)
    const [frozen, other] = await started(
      startWorkers(2, WORKER, { url: server.url, databaseUrl: postgres.url }),
      context,
    )

    expect(await frozen.call('beginWithdrawal', 30)).toBe(100)
    frozen.freeze()
    expect(await other.call('deposit', 50)).toBe(150)
    frozen.thaw()
    await expect(frozen.call('finishWithdrawal')).rejects.toThrow('a later holder')
    expect((await db.query('SELECT balance FROM holdfast_accounts')).rows).toEqual([{ balance: 150 }])
  })

  test('the fenced write example runs', async () => {
    expect(await node('examples/fenced-write/demo.js')).toMatch(
      /refused: a later holder.*\nThe balance is 150\./,
    )
  })

  test('the job runs once, though its first process dies', async () => {
    const output = await node('examples/run-once/demo.js')
    expect(output.match(/made the report/g)).toHaveLength(1)
    const results = output.match(/process \d+ found it written/g)
    expect(results).toEqual(Array(3).fill(results[0]))
  })

  test('holdfast locks shows holders and waiters, and says why it cannot', async (context) => {
    const server = await started(startHoldfast({ requirepass: 'secret' }), context)
    const url = server.url.replace('//', '//:secret@')
    const { lock, close } = connect(url, { prefix: '[app]:', durable: true })
    context.onTestFinished(() => close({ timeout: 0 }))
    const { token } = await lock.acquire('order\u001b7', { owner: 'saga' })
    lock.acquire('order\u001b7').catch(() => {})

    const locks = (...args) => node(CLI, 'locks', ...args)
    const failure = (...args) => locks(...args).then(expect.unreachable, (error) => error.stderr)
    const [table, none, missing, refused] = await Promise.all([
      locks('--url', url, '--prefix', '[app]:'),
      locks('--url', url),
      failure(),
      failure('--url', url.replace('secret', 'wrong')),
    ])
    const [since, expires] = [expect.stringMatching(/Z$/), expect.stringMatching(/^\d+\.\ds$/)]
    expect(table.split('\n')[1].split(/ +/)).toEqual([
      'order%1B7',
      'exclusive',
      hostname(),
      `${process.pid}`,
      'saga',
      since,
      `${token}`,
      expires,
      '1',
    ])
    expect(none).toContain('No locks are held')
    expect(missing).toContain('--url is missing')
    expect(refused).toMatch(/^holdfast: .*WRONGPASS/)
  })

  test('holdfast locks release ends the holder with that token, and no other', async (context) => {
    const { url } = await started(startHoldfast(), context)
    const { lock, close } = connect(url, { durable: true })
    context.onTestFinished(() => close({ timeout: 0 }))
    const { token, signal } = await lock.acquire('release')

    const release = (...args) => node(CLI, 'locks', 'release', '--url', url, ...args)
    const failure = (...args) => release(...args).then(expect.unreachable, (error) => error.stderr)
    const [wrong, noToken, noName, shown] = await Promise.all([
      failure('release', '--token', `${token - 1}`),
      failure('release'),
      failure('--token', `${token}`),
      node(CLI, 'locks', '--url', url, '--', 'release'),
    ])
    expect(wrong).toContain('Nothing was released')
    expect(noToken).toContain('release needs --token')
    expect(noName).toContain('release takes one name')
    expect(shown).toContain(`${token}`)
    expect(await release('release', '--token', `${token}`)).toContain('Released "release"')
    await expect.poll(() => signal.aborted, { timeout: 2000 }).toBe(true)
  })
})

contract(
  'holdfast locks finds the locks on every shard',
  { only: ['cluster'], realTime: true },
  async (world) => {
    const { lock } = await world.connect({ durable: true })
    const names = [...'abcdefghijkl']
    const [{ options }] = await world.primaries()
    const args = [
      'locks',
      '--url',
      `redis://${options.host}:${options.port}`,
      '--prefix',
      world.prefix,
      '--json',
    ]
    const states = JSON.parse(await lock.withLock(names, () => node(CLI, ...args)))
    expect(states.map(({ name, holders }) => [name, holders[0].pid])).toEqual(
      names.map((name) => [name, process.pid]),
    )
  },
)
