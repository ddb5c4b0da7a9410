import { inspect, parseArgs } from 'node:util'
import type { Cluster, Redis } from 'ioredis'
import { HoldfastError } from '../base/errors.js'
import { classify } from '../client/failures.js'
import type { Cache } from '../patterns/cache/api.js'
import type { ClearProgress } from '../patterns/cache/clearer.js'
import type { EntryState, MissReason, VersionState } from '../patterns/cache/inspector.js'
import { connectAsOperator, open, printable } from './remote.js'

export const usage = `Usage: holdfast cache inspect KEY --url URL [options]
       holdfast cache clear PREFIX --url URL [options]
       holdfast cache clear --all --url URL [options]

\`inspect\` shows whether a read of the key would hit, and if not why. \`clear\` ends the entries, loads and local
copies whose keys start with PREFIX, which is text and not a pattern.

  --url URL        redis:// or rediss://; of a cluster, any node
  --prefix TEXT    as given to connect(), after the client's keyPrefix if it has one; default hf:
  --version V      inspect: the version to show first
  --value          inspect: show the value too; with --json, as a string
  --all            clear: every entry. Locks, limiters and filters stay
  --json           print the result as JSON`

const OPTIONS = {
  url: { type: 'string' },
  prefix: { type: 'string', default: 'hf:' },
  version: { type: 'string' },
  value: { type: 'boolean' },
  all: { type: 'boolean' },
  json: { type: 'boolean' },
} as const

const VERDICTS: Record<MissReason, string> = {
  absent: 'miss: never stored, or ended by a write, expiry or eviction',
  loading: 'miss: a load is running',
  writing: 'miss: a write is running',
  expired: 'miss: expired',
  invalidated: 'miss: the key was written',
  'tag-ended': 'miss: one of its tags has ended',
  'inner-ended': 'miss: an entry that it was built from has ended',
  forgotten: 'miss: stored before Redis may have lost writes',
  foreign: 'miss: the key holds no entry of this release',
  undecodable: "hit only in a process whose `types` has the value's classes: this one cannot decode it",
}
const WHOLE = {
  depth: null,
  maxArrayLength: null,
  maxStringLength: null,
  breakLength: Infinity,
  compact: true,
}

function parse(args: string[]) {
  try {
    const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true })
    const [action, subject = '', ...extra] = positionals
    if (action !== 'inspect' && action !== 'clear')
      throw new Error('the first argument must be inspect or clear')
    if (!values.url) throw new Error('--url is missing')
    if (extra.length > 0) throw new Error(`${action} takes one argument`)
    const foreign = action === 'inspect' ? (['all'] as const) : (['version', 'value'] as const)
    for (const option of foreign) if (option in values) throw new Error(`--${option} is not for ${action}`)
    if (action === 'inspect' && subject === '') throw new Error('inspect needs a key')
    if (action === 'clear' && subject === '' && !values.all)
      throw new Error('an empty prefix clears the whole cache, and needs --all')
    if (subject !== '' && values.all) throw new Error('--all takes no prefix')
    return { ...values, url: values.url, action, subject }
  } catch (error) {
    throw new HoldfastError('BAD_ARGUMENT', `${(error as Error).message}\n\n${usage}`)
  }
}

type Options = ReturnType<typeof parse>
/** One with no text is left out. */
type Row = [label: string, text: string | false | undefined]

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)}s`
const entries = (count: number) => `${count} ${count === 1 ? 'entry' : 'entries'}`

function expiryOf({ expiresInMs: leftMs, staleMs }: VersionState): string | undefined {
  if (leftMs === undefined) return undefined
  if (leftMs === Infinity) return 'never'
  const when = leftMs > 0 ? `in ${seconds(leftMs)}` : `${seconds(-leftMs)} ago`
  return staleMs ? `${when}, then kept ${seconds(staleMs)} for staleIfError` : when
}

function rowsOf(state: VersionState): Row[] {
  const { version, reason, ageMs, bytes, tags, inner, load } = state
  return [
    ['version', version ?? 'none'],
    ['read', reason ? VERDICTS[reason] : 'hit'],
    ['age', ageMs !== undefined && seconds(ageMs)],
    ['expires', expiryOf(state)],
    ['size', bytes !== undefined && `${bytes} bytes`],
    ...tags.map(({ name, status }): Row => ['tag', `${name} (${status})`]),
    ...inner.map(({ name, version, status }): Row => [
      'inner',
      `${name} (${version ? `version ${version}, ` : ''}${status})`,
    ]),
    [
      'load',
      load && `by ${load.holder}, lease ends in ${seconds(load.leaseEndsInMs)}, ${load.waiting} waiting`,
    ],
    ['value', 'value' in state && inspect(state.value, WHOLE)],
  ]
}

function describe(state: EntryState): string {
  const { key, writes, delayEndsInMs, otherVersions } = state
  const ofKey: Row[] = [
    ['key', key],
    ['writes', writes > 0 && `${writes} running`],
    ['delay', delayEndsInMs > 0 && `ends in ${seconds(delayEndsInMs)}, and with it what is loaded now`],
  ]
  const lines = (rows: Row[]) =>
    rows.flatMap(([label, text]) => (text ? [label.padEnd(9) + printable(text)] : []))
  return [[...ofKey, ...rowsOf(state)], ...otherVersions.map(rowsOf)]
    .map((rows) => lines(rows).join('\n'))
    .join('\n\n')
}

/** JSON has no BigInt, Infinity, Map or Set, and no cycles. */
function jsonOf(state: EntryState): string {
  const plain = (each: VersionState) => ({
    ...each,
    ...('value' in each && { value: inspect(each.value, WHOLE) }),
  })
  return JSON.stringify({ ...plain(state), otherVersions: state.otherVersions.map(plain) }, null, 2)
}

async function show(cache: Cache, { subject, version, value = false, json }: Options): Promise<void> {
  const state = await cache.inspect(subject, { version, value })
  console.log(json ? jsonOf(state) : describe(state))
}

async function clear(cache: Cache, { subject, prefix, all = false, json }: Options): Promise<void> {
  const showProgress = (line: string) => process.stderr.isTTY && process.stderr.write(`\r${line}\x1b[K`)
  const onProgress = ({ ended, shardsDone, shards }: ClearProgress) =>
    showProgress(`${entries(ended)} ended, ${shardsDone} of ${shards} shards done`)
  const ended = await cache.clear(subject, { all, onProgress }).finally(() => showProgress(''))
  console.log(json ? JSON.stringify({ ended }) : `Ended ${entries(ended)} under "${printable(prefix)}".`)
}

export async function run(args: string[]): Promise<void> {
  const options = parse(args)
  let client: Redis | Cluster | undefined
  try {
    client = await open(options.url)
    await using holdfast = connectAsOperator(client, { prefix: options.prefix })
    await (options.action === 'inspect' ? show : clear)(holdfast.cache, options)
  } catch (error) {
    throw classify(error)
  } finally {
    client?.disconnect()
  }
}
