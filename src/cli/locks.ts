import { parseArgs } from 'node:util'
import { Redis, type Cluster } from 'ioredis'
import { HoldfastError } from '../base/errors.js'
import { classify } from '../client/failures.js'
import { literal } from '../client/scan.js'
import type { LockState } from '../patterns/lock/types.js'
import { connectAsOperator, open, printable } from './remote.js'

export const usage = `Usage: holdfast locks --url URL [options] [name…]
       holdfast locks release NAME --token T --url URL [options]

Shows who holds the named locks, or all of them, and how many wait. \`release\` ends the holder that has
that token, and fails if there is none. To show a lock named release, put -- before it.

  --url URL             redis:// or rediss://; of a cluster, any node
  --prefix TEXT         as given to connect(); default hf:
  --lock-prefix TEXT    as given to connect(); default the prefix and lock:
  --token T             the holder to end, from the TOKEN column
  --json                print what lock.inspect() gives`

const OPTIONS = {
  url: { type: 'string' },
  prefix: { type: 'string', default: 'hf:' },
  'lock-prefix': { type: 'string' },
  token: { type: 'string' },
  json: { type: 'boolean' },
} as const

const KEYS_PER_SCAN = 1000
const LOCKS_AT_ONCE = 200
const HEADINGS = ['LOCK', 'MODE', 'HOST', 'PID', 'OWNER', 'SINCE', 'TOKEN', 'EXPIRES', 'WAITING']

function parse(args: string[]) {
  try {
    const { values, positionals, tokens } = parseArgs({
      args,
      options: OPTIONS,
      allowPositionals: true,
      tokens: true,
    })
    if (!values.url) throw new Error('--url is missing')
    const lockPrefix = values['lock-prefix'] ?? `${values.prefix}lock:`
    const first = tokens.find(({ kind }) => kind !== 'option')
    const isRelease = first?.kind === 'positional' && first.value === 'release'
    const names = isRelease ? positionals.slice(1) : positionals
    if (isRelease && names.length !== 1) throw new Error('release takes one name')
    if (isRelease && !/^[1-9]\d{0,15}$/.test(values.token ?? ''))
      throw new Error("release needs --token, with the holder's number from the TOKEN column")
    if (!isRelease && values.token !== undefined) throw new Error('--token is only for release')
    return { ...values, url: values.url, lockPrefix, names, isRelease }
  } catch (error) {
    throw new HoldfastError('BAD_ARGUMENT', `${(error as Error).message}\n\n${usage}`)
  }
}

async function findNames(client: Redis | Cluster, lockPrefix: string): Promise<string[]> {
  const match = `${literal(lockPrefix)}?*`
  const names = new Set<string>()
  for (const node of client instanceof Redis ? [client] : client.nodes('master')) {
    for await (const keys of node.scanStream({ match, count: KEYS_PER_SCAN })) {
      for (const key of keys as string[]) names.add(key.slice(lockPrefix.length))
    }
  }
  return [...names].sort()
}

function rowsOf({ name, status, holders, waiting, expiresInMs }: LockState): (string | number)[][] {
  const expires = expiresInMs === Infinity ? 'never' : `${(expiresInMs / 1000).toFixed(1)}s`
  if (holders.length === 0) return [[name, status, '-', '-', '-', '-', '-', expires, waiting]]
  return holders.map(({ mode, host, pid, owner = '-', since, token }) => {
    return [name, mode, host, pid, owner, since.toISOString(), token, expires, waiting]
  })
}

function table(states: LockState[]): string {
  const rows = [HEADINGS, ...states.flatMap(rowsOf)].map((row) => row.map((cell) => printable(String(cell))))
  const widths = HEADINGS.map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]!.length), 0),
  )
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column]!)).join('  ')
  return rows.map((row) => line(row).trimEnd()).join('\n')
}

async function inspectAll(client: Redis | Cluster, { prefix, lockPrefix, names }: ReturnType<typeof parse>) {
  await using holdfast = connectAsOperator(client, { prefix, lockPrefix })
  const wanted = names.length > 0 ? names : await findNames(client, lockPrefix)
  const states: LockState[] = []
  for (let start = 0; start < wanted.length; start += LOCKS_AT_ONCE) {
    states.push(...(await Promise.all(wanted.slice(start, start + LOCKS_AT_ONCE).map(holdfast.lock.inspect))))
  }
  // A lock that the scan found may have been released since.
  return names.length > 0 ? states : states.filter((state) => state.status !== 'free')
}

async function release(
  client: Redis | Cluster,
  { prefix, lockPrefix, names, token, json }: ReturnType<typeof parse>,
) {
  await using holdfast = connectAsOperator(client, { prefix, lockPrefix })
  const name = names[0]!
  const released = await holdfast.lock.forceRelease(name, { token: Number(token) })
  if (!released) process.exitCode = 1
  if (json) console.log(JSON.stringify({ released }))
  else if (released) console.log(`Released "${printable(name)}". Its holder is told within 2 s.`)
  else console.error(`No holder of "${printable(name)}" has the token ${token}. Nothing was released.`)
}

export async function run(args: string[]): Promise<void> {
  const options = parse(args)
  let client: Redis | Cluster | undefined
  try {
    client = await open(options.url)
    if (options.isRelease) return await release(client, options)
    const states = await inspectAll(client, options)
    if (options.json) console.log(JSON.stringify(states, null, 2))
    else console.log(states.length > 0 ? table(states) : `No locks are held under "${options.lockPrefix}".`)
  } catch (error) {
    throw classify(error)
  } finally {
    client?.disconnect()
  }
}
