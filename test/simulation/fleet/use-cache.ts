import { COMMAND_MS, ownError } from './recorder.js'

export const COPES_WITH = []

const TAGS_OF = { a: ['ab'], b: ['ab', 'bc'], c: ['bc'], d: [] }
const KEYS = Object.keys(TAGS_OF)
const TAGS = ['ab', 'bc']
const WAIT_MS = 2000
const REPLICA_LAG_MS = 400
const DELAY_MS = 500
/** A write mark lasts for ten seconds with no renewal, less drift. */
const MARK_COVERS_MS = 9800

const READ = {
  // It may wait out three loaders of other processes, and then one of its own process.
  limitMs: 4 * WAIT_MS + 6 * COMMAND_MS,
  mayFail: ['OWN', 'CLOSED'],
}
const WRITE = {
  // Each of the mark, a `touch` and the invalidation is tried for one timeout, and a try may take another.
  limitMs: 4 * COMMAND_MS,
  mayFail: ['OWN', 'UNAVAILABLE', 'INVALIDATION_PENDING', 'CLOSED'],
}

/** Reads and writes through the cache. A row of the database is the count of its writes. */
export function cacheCalls({ dice, recorder, hasLaggingReplica }) {
  const { history } = recorder
  const commitTimes = Object.fromEntries(KEYS.map((key) => [key, []]))
  // With no replica, no delay either: the second delete would hide a fault of the leases.
  const [lagMs, delay] = hasLaggingReplica ? [REPLICA_LAG_MS, DELAY_MS] : [0, 0]
  const usesTags = dice.chance(0.7)

  const rowOf = (key) => commitTimes[key].filter((time) => time + lagMs < recorder.now()).length
  const commit = (keys) => keys.map((key) => ({ key, version: commitTimes[key].push(recorder.now()) }))

  function bind(app, rows) {
    // A replica's old row can be loaded for `lagMs`, and then lasts until the deadline of the newest write before that.
    const bindsFrom = recorder.now() + (lagMs + delay) * 1.01
    for (const row of rows) history.writes.push({ process: app.name, ...row, bindsFrom })
  }

  async function load(app, keys) {
    const rows = new Map(keys.map((key) => [key, rowOf(key)]))
    await app.sleep(dice.lapse(6000))
    if (dice.chance(0.1)) throw ownError()
    return rows
  }

  function read(app, kind, keys, send, terms = READ) {
    const options = {
      ttl: dice.pick([1000, 5000, 60_000]),
      wait: WAIT_MS,
      tags: usesTags ? [...new Set(keys.flatMap((key) => TAGS_OF[key]))] : [],
      ...(dice.chance(0.3) && { staleIfError: '1m' }),
      ...(dice.chance(0.3) && { refreshAhead: 0.5 }),
      ...(dice.chance(0.3) && { local: 2000 }),
    }
    return recorder.call(app, kind, terms, async (own, startedAt) => {
      const loadRows = own((missing) => load(app, missing))
      const versions = await send(loadRows, options)
      for (const [index, key] of keys.entries())
        history.reads.push({
          process: app.name,
          key,
          version: versions[index],
          startedAt,
          localMs: options.local,
        })
    })
  }

  function readOne(app, kind, send, terms?) {
    const key = dice.pick(KEYS)
    const sendOne = async (loadRows, options) => [
      await send(key, async () => (await loadRows([key])).get(key), options),
    ]
    return read(app, kind, [key], sendOne, terms)
  }

  /** The rows of a write, and the keys or the tag by which the cache is told. */
  function aChange() {
    const tag = usesTags && dice.chance(0.4) ? dice.pick(TAGS) : undefined
    const rows = tag ? KEYS.filter((key) => TAGS_OF[key].includes(tag)) : dice.some(KEYS).slice(0, 2)
    return { rows, keys: tag ? [] : rows, tags: tag ? [tag] : [] }
  }

  const cacheAside = (app) => readOne(app, 'cacheAside', app.cacheAside)
  const refresh = (app) =>
    readOne(app, 'refresh', app.cache.refresh, { ...READ, mayFail: [...READ.mayFail, 'UNAVAILABLE'] })

  function many(app) {
    const keys = dice.some(KEYS)
    return read(app, 'many', keys, (loadRows, options) => app.cache.many(keys, loadRows, options))
  }

  function update(app) {
    const { rows, keys, tags } = aChange()
    const touchesLate = dice.chance(0.3)
    return recorder.call(app, 'update', WRITE, async (own, startedAt) => {
      async function write({ touch }) {
        if (touchesLate) await touch(keys)
        await app.sleep(dice.lapse(12_000))
        const written = commit(rows)
        // Under its mark, a commit binds although its writer dies next.
        if (!hasLaggingReplica && recorder.now() - startedAt < MARK_COVERS_MS) bind(app, written)
        await app.sleep(dice.lapse(3000))
        if (dice.chance(0.1)) throw ownError()
        return written
      }
      bind(app, await app.cache.update(touchesLate ? [] : keys, own(write), { tags, delay }))
    })
  }

  function invalidate(app) {
    const { rows, keys, tags } = aChange()
    return recorder.call(app, 'invalidate', { ...WRITE, limitMs: 2 * COMMAND_MS }, async () => {
      const written = commit(rows)
      await (tags.length > 0
        ? app.cache.invalidateTag(tags, { delay })
        : app.cache.invalidate(keys, { delay }))
      bind(app, written)
    })
  }

  // A key that is always being written is never cached, so reads are the most.
  return [...Array(10).fill(cacheAside), many, many, many, refresh, update, invalidate, invalidate]
}
