import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cp, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { Redis } from 'ioredis'
import { encodeCommand } from '../../src/engine/resp/encoder.js'
import { startHoldfast } from '../support/holdfast-server.js'
import { startRedis } from '../support/redis-server.js'
import { median } from './turns.js'

const MILLION = 1_000_000
const STARTERS = { holdfast: startHoldfast, redis: startRedis }
const DURABLE = { appendonly: 'yes', appendfsync: 'always', save: '' }

// The names that `redis-benchmark -r` writes to. One key in ten is a small hash, and one in five expires.
const FILL = `for n = tonumber(ARGV[1]), ARGV[2] - 1 do
  local key, text = string.format('key:%012d', n), redis.sha1hex(n)
  if n % 10 == 0 then redis.call('HSET', key, 'id', n, 'name', text:sub(1, 12), 'token', text)
  elseif n % 5 == 1 then redis.call('SET', key, text, 'EX', 86400)
  else redis.call('SET', key, text) end
end`

const field = (info, name) => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)[1])
const target = ({ host, port }) => ['-h', host, '-p', String(port)]

async function withServer(start, directives, use) {
  const startedAt = performance.now()
  const server = await start(directives)
  const startMs = performance.now() - startedAt
  const client = new Redis({ host: server.host, port: server.port, protocol: 2, retryStrategy: () => null })
  try {
    return await use({ server, client, startMs })
  } finally {
    client.disconnect()
    await server.stop()
  }
}

/** `measure(start)` for each server in turn, so that both meet the same noise, as the median of some runs. */
async function compare(runs, measure) {
  const samples = { holdfast: [], redis: [] }
  for (let run = 0; run < runs; run++) {
    for (const [name, start] of Object.entries(STARTERS)) samples[name].push(await measure(start))
  }
  return { holdfast: median(samples.holdfast), redis: median(samples.redis) }
}

async function writeDump(dir, keys) {
  await mkdir(dir)
  await withServer(startRedis, { dir }, async ({ client }) => {
    for (let from = 0; from < keys; from += MILLION) await client.eval(FILL, 0, from, from + MILLION)
    await client.save()
  })
}

async function writeLog(dir, keys) {
  const folder = join(dir, 'appendonlydir')
  await mkdir(folder, { recursive: true })
  const commands = Array.from({ length: keys }, (_, n) =>
    encodeCommand(['SET', `key:${n}`, `${n}`.padEnd(40, '.')]),
  )
  await writeFile(join(folder, 'appendonly.aof.1.incr.aof'), commands.join(''))
  await writeFile(join(folder, 'appendonly.aof.manifest'), 'file appendonly.aof.1.incr.aof seq 1 type i\n')
}

/** From starting the process until it is ready. */
function timeLoad(runs, directives, keys) {
  return compare(runs, (start) =>
    withServer(start, directives, async ({ client, startMs }) => {
      if ((await client.dbsize()) !== keys) throw new Error(`The load did not give ${keys} keys`)
      return startMs
    }),
  )
}

/** Asks for INFO without pause while `command`'s job runs. Gives the longest wait and the growth of memory. */
async function watchJob(client, command, kind) {
  const before = field(await client.info('memory'), 'used_memory_rss')
  let stallMs = 0
  let peak = before
  let info
  for (
    let request = [command];
    !info?.includes(`${kind}_in_progress:0`);
    request = ['INFO', 'memory', 'persistence']
  ) {
    const sentAt = performance.now()
    info = await client.call(...request)
    stallMs = Math.max(stallMs, performance.now() - sentAt)
    if (request[0] === 'INFO') peak = Math.max(peak, field(info, 'used_memory_rss'))
  }
  if (/_status:err/.test(info)) throw new Error(`${command} failed`)
  // Redis pays in the pages that its child process copies.
  const copied = Number(new RegExp(`${kind.slice(0, 3)}_last_cow_size:(\\d+)`).exec(info)?.[1] ?? 0)
  return { stallMs, addedPercent: (100 * (peak + copied - before)) / before }
}

async function measureJobs(start, dump, dir) {
  await cp(dump, dir, { recursive: true })
  return withServer(start, { ...DURABLE, dir, appendonly: 'no' }, async ({ server, client }) => {
    await client.config('SET', 'appendonly', 'yes', 'auto-aof-rewrite-percentage', 0)
    while (/aof_rewrite_(in_progress|scheduled):1/.test(await client.info('persistence'))) await sleep(20)
    const flags = ['-t', 'set', '-c', '10', '-d', '40', '-r', String(MILLION), '-n', String(5 * MILLION)]
    const writers = spawn('redis-benchmark', [...target(server), ...flags], { stdio: 'ignore' })
    const ended = once(writers, 'close')
    try {
      await sleep(500)
      const save = await watchJob(client, 'BGSAVE', 'rdb_bgsave')
      return { save, rewrite: await watchJob(client, 'BGREWRITEAOF', 'aof_rewrite') }
    } finally {
      writers.kill()
      await ended
    }
  })
}

function measureWrites(start) {
  return withServer(start, DURABLE, async ({ server }) => {
    const flags = ['-t', 'set', '-c', '50', '-d', '40', '-r', '100000', '--csv']
    const run = (count) =>
      promisify(execFile)('redis-benchmark', [...target(server), ...flags, '-n', String(count)])
    await run(20_000)
    return Number(/"SET","([\d.]+)"/.exec((await run(50_000)).stdout)[1])
  })
}

const row = (Measure, { holdfast, redis }) => ({ Measure, Holdfast: holdfast, 'redis-server': redis })

/** The built `holdfast server` beside redis-server. `full` adds a load of ten million keys, which takes 3 GB. */
export async function measurePersistence({ full = false }) {
  const root = await mkdtemp(join(tmpdir(), 'holdfast-bench-'))
  const [dump, log, largeDump] = ['dump', 'log', 'large'].map((name) => join(root, name))
  try {
    const rows = [row('SETs a second, `appendfsync always`', await compare(3, measureWrites))]

    await writeDump(dump, MILLION)
    await writeLog(log, MILLION)
    rows.push(row('Load a dump, ms', await timeLoad(3, { dir: dump, appendonly: 'no' }, MILLION)))
    rows.push(row('Load a log, ms', await timeLoad(1, { dir: log, ...DURABLE }, MILLION)))

    const ours = await measureJobs(startHoldfast, dump, join(root, 'holdfast'))
    const theirs = await measureJobs(startRedis, dump, join(root, 'redis'))
    for (const job of ['save', 'rewrite']) {
      const both = (figure) => ({ holdfast: ours[job][figure], redis: theirs[job][figure] })
      rows.push(
        row(`Longest wait during a ${job}, ms`, both('stallMs')),
        row(`Memory added by a ${job}, %`, both('addedPercent')),
      )
    }

    if (full) {
      await writeDump(largeDump, 10 * MILLION)
      const largeLoad = await timeLoad(1, { dir: largeDump, appendonly: 'no' }, 10 * MILLION)
      rows.push(row('Load a dump of ten million keys, ms', largeLoad))
    }
    return { rows }
  } finally {
    await rm(root, { recursive: true, force: true })
  }
}
