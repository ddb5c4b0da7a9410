import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { FlowProducer, Queue, Worker } from 'bullmq'
import { Redis } from 'ioredis'
import { createClient, WatchError } from 'redis'
import Redlock from 'redlock'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { waitFor } from '../support/ask.js'
import { startHoldfast } from '../support/holdfast-server.js'
import { has } from '../support/programs.js'

let server
beforeAll(async () => void (server = await startHoldfast()))
afterAll(() => server.stop())

/** Closes `resource` after the test. */
function closing(resource, close = () => resource.close()) {
  onTestFinished(async () => void (await close()))
  return resource
}

function ioredis() {
  const redis = new Redis({ host: server.host, port: server.port, maxRetriesPerRequest: null })
  return closing(redis, () => redis.disconnect())
}

describe('BullMQ', () => {
  const queueOf = (name) => closing(new Queue(name, { connection: ioredis() }))
  const workOn = (name, work) => closing(new Worker(name, work, { connection: ioredis() }))
  const allDone = (queue, count) =>
    waitFor('the jobs', async () => (await queue.getJobCountByTypes('completed', 'failed')) === count)

  test('runs jobs by priority, and a delayed one no sooner than its time', async () => {
    const queue = queueOf('ordered')
    for (const priority of [3, 1, 2]) await queue.add(`priority ${priority}`, {}, { priority })
    const names = []
    workOn('ordered', async (job) => (names.push(job.name), { echo: job.data }))
    await allDone(queue, 3)
    const { id } = await queue.add('delayed', { text: 'é' }, { delay: 300 })
    await allDone(queue, 4)
    expect(names).toEqual(['priority 1', 'priority 2', 'priority 3', 'delayed'])
    const delayed = await queue.getJob(id)
    expect(delayed.processedOn - delayed.timestamp).toBeGreaterThanOrEqual(300)
    expect(delayed.returnvalue).toEqual({ echo: { text: 'é' } })
  })

  test('retries a job with back-off until it succeeds or runs out of attempts', async () => {
    const queue = queueOf('retried')
    const options = { attempts: 3, backoff: { type: 'fixed', delay: 20 } }
    const jobs = [await queue.add('flaky', 2, options), await queue.add('hopeless', 9, options)]
    workOn('retried', async (job) => {
      if (job.attemptsMade < job.data) throw new Error('not yet')
    })
    await allDone(queue, 2)
    expect(await Promise.all(jobs.map((job) => job.getState()))).toEqual(['completed', 'failed'])
    expect(await queue.getJob(jobs[1].id)).toMatchObject({ attemptsMade: 3, failedReason: 'not yet' })
  })

  test('runs a parent after its children', async () => {
    const queue = queueOf('flow')
    const children = [1, 2].map((data) => ({ name: 'child', queueName: 'flow', data: { value: data } }))
    const flows = closing(new FlowProducer({ connection: ioredis() }))
    const { job } = await flows.add({ name: 'parent', queueName: 'flow', children })
    workOn('flow', async (each) => each.data.value ?? Object.values(await each.getChildrenValues()).sort())
    await allDone(queue, 3)
    expect((await queue.getJob(job.id)).returnvalue).toEqual([1, 2])
  })
})

test.each([2, 3])('node-redis works in RESP%i', async (RESP) => {
  const connect = async () => {
    const client = await createClient({ url: server.url, RESP, database: RESP }).connect()
    return closing(client, () => client.destroy())
  }
  const [client, other] = [await connect(), await connect()]
  await client.hSet('hash', { a: '1', b: 'é' })
  expect({ ...(await client.hGetAll('hash')) }).toEqual({ a: '1', b: 'é' })
  await client.zAdd('board', { value: 'ann', score: 1.5 })
  expect(await client.zRangeWithScores('board', 0, -1)).toEqual([{ value: 'ann', score: 1.5 }])
  expect(
    await client
      .multi()
      .incr('n')
      .eval('return ARGV[1]', { arguments: ['x'] })
      .exec(),
  ).toEqual([1, 'x'])

  await client.watch('n')
  await other.incr('n')
  await expect(client.multi().incr('n').exec()).rejects.toThrow(WatchError)

  const keys = []
  for await (const page of client.scanIterator({ COUNT: 1 })) keys.push(...page)
  expect(keys.sort()).toEqual(['board', 'hash', 'n'])

  const messages = []
  await other.subscribe(`news${RESP}`, (message) => messages.push(message))
  await client.publish(`news${RESP}`, 'hello')
  expect(await waitFor('the message', () => messages[0])).toBe('hello')
})

test('the redlock package excludes, extends and releases', async () => {
  const redis = ioredis()
  const [first, second] = [ioredis(), ioredis()].map((client) => new Redlock([client], { retryCount: 0 }))
  const lock = await first.acquire(['a', 'b'], 20_000)
  await expect(second.acquire(['b'], 20_000)).rejects.toThrow('unable to achieve a quorum')
  const extended = await lock.extend(100_000)
  expect(await redis.pttl('a')).toBeGreaterThan(20_000)
  await extended.release()
  expect(await second.using(['b'], 20_000, async () => redis.exists('a', 'b'))).toBe(1)
})

function run(program, args, input = '') {
  const running = promisify(execFile)(program, ['-h', server.host, '-p', String(server.port), ...args])
  // A program that reads no input may have ended already.
  running.child.stdin.on('error', () => {}).end(input)
  return running
}

test.runIf(has('redis-cli'))('redis-cli runs commands, a pipe and its scans', async () => {
  const cli = async (args, input?) => (await run('redis-cli', ['-n', '5', ...args], input)).stdout
  expect(await cli(['--pipe'], 'SET a 1\r\nRPUSH list x y\r\nHSET hash f v\r\n')).toContain(
    'errors: 0, replies: 3',
  )
  expect(await cli(['-3', '--no-raw', 'HGETALL', 'hash'])).toBe('1# "f" => "v"\n')
  expect(await cli(['--scan', '--pattern', 'l*'])).toBe('list\n')
  expect(await cli(['--bigkeys'])).toMatch(/Biggest +list found '"list"' has 2 items/)
  expect(await cli(['--memkeys'])).toContain('Sampled 3 keys')
})

test.runIf(has('redis-benchmark'))(
  'the default redis-benchmark runs every test without an error',
  async () => {
    const redis = ioredis()
    await redis.config('RESETSTAT')
    const { stdout, stderr } = await run('redis-benchmark', ['-n', '500', '--csv'])
    expect(stderr).toBe('')
    expect(stdout.trim().split('\n').slice(1)).toHaveLength(20)
    expect(await redis.get('counter:__rand_int__')).toBe('500')
    expect(await redis.info('stats')).toContain('total_error_replies:0')
  },
)
