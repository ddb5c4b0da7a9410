import { COMMAND_MS, ownError } from './recorder.js'

export const COPES_WITH = ['forgetting', 'volatile-lru', 'allkeys-lru']

const TAGS_OF = { a: ['ab'], b: ['ab', 'bc'], c: ['bc'], d: [] }
const KEYS = Object.keys(TAGS_OF)
const TAGS = ['ab', 'bc']
/** Entries that are built from others. The loader of `near` takes local copies. */
const PARTS_OF = { page: ['a', 'd'], near: ['c', 'd'], site: ['page', 'c'] }
const LOCAL_MS = 2000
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
export function cacheCalls({ dice, fleet, recorder, hasLaggingReplica: mayLag }) {
  const { history } = recorder
  // A Redis that loses a deadline or a mark keeps the guarantee only from when the write resolves.
  const hasLaggingReplica = mayLag && !fleet.forgets && fleet.policy === 'noeviction'
  const bindsFromCommit = !hasLaggingReplica && !fleet.forgets && fleet.policy !== 'allkeys-lru'
  const commitTimes = Object.fromEntries(KEYS.map((key) => [key, []]))
  // With no replica, no delay either: the second delete would hide a fault of the leases.
  const [lagMs, delay] = hasLaggingReplica ? [REPLICA_LAG_MS, DELAY_MS] : [0, 0]
  const usesTags = dice.chance(0.7)
  const shapes = dice.pick([[undefined], [undefined, 1], [1, 2]])

  const rowOf = (key) => commitTimes[key].filter((time) => time + lagMs < recorder.now()).length
  const commit = (keys) => keys.map((key) => ({ key, version: commitTimes[key].push(recorder.now()) }))

  function bind(app, rows) {
    // A replica's old row can be loaded for `lagMs`, and then lasts until the deadline of the newest write before that.
    const bindsFrom = recorder.now() + (lagMs + delay) * 1.01
    for (const row of rows) history.writes.push({ process: app.name, ...row, bindsFrom })
  }

  /** Each value is a list of the rows that it was made from, in the shape of the release that loaded it. */
  async function load(app, keys, shape) {
    const values = new Map()
    for (const key of keys) {
      const parts = await Promise.all(
        (PARTS_OF[key] ?? []).map((part) => readPart(app, part, shape, key === 'near')),
      )
      values.set(key, key in PARTS_OF ? parts.flat() : [{ key, version: rowOf(key), shape }])
    }
    await app.sleep(dice.lapse(6000))
    if (dice.chance(0.1)) throw ownError()
    return values
  }

  const optionsOf = (keys, shape, isLocal) => ({
    ttl: dice.pick([1000, 5000, 60_000]),
    wait: WAIT_MS,
    tags: usesTags ? [...new Set(keys.flatMap((key) => TAGS_OF[key] ?? []))] : [],
    version: shape,
    ...(dice.chance(0.3) && { staleIfError: '1m' }),
    ...(dice.chance(0.3) && { refreshAhead: 0.5 }),
    ...(isLocal && { local: LOCAL_MS }),
  })

  function readPart(app, key, shape, isLocal) {
    const loadPart = async () => (await load(app, [key], shape)).get(key)
    return app.cacheAside(key, loadPart, optionsOf([key], shape, isLocal))
  }

  function read(app, kind, keys, send, terms = READ) {
    const askedShape = dice.pick(shapes)
    const options = optionsOf(keys, askedShape, dice.chance(0.3))
    const localMs = keys.includes('near') ? LOCAL_MS : options.local
    return recorder.call(app, kind, terms, async (own, startedAt) => {
      const loadRows = own((missing) => load(app, missing, askedShape))
      for (const row of (await send(loadRows, options)).flat())
        history.reads.push({ process: app.name, ...row, askedShape, startedAt, localMs })
    })
  }

  function readOne(app, kind, send, terms?) {
    const key = dice.pick(dice.chance(0.3) ? Object.keys(PARTS_OF) : KEYS)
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
    const way = dice.pick(['named', 'named', 'touched', 'nested'])
    return recorder.call(app, 'update', WRITE, async (own, startedAt) => {
      async function write({ touch }) {
        if (way === 'touched') await touch(keys, { tags })
        // As a repository would, inside a transaction that commits later.
        if (way === 'nested') await app.cache.update(keys, () => app.sleep(dice.lapse(100)), { tags, delay })
        // Another request's write, into which this one's context has leaked.
        if (dice.chance(0.1)) void dice.pick([update, invalidate])(app)
        await app.sleep(dice.lapse(12_000))
        // Chance alone seldom has Redis evict a mark, and readers come on both sides of the commit.
        const evicts = fleet.policy !== 'noeviction' && !recorder.isCalm && dice.chance(0.3)
        if (evicts) {
          await recorder.fault('evict', () => fleet.evict(0.7))
          await readPart(app, rows[0], dice.pick(shapes), false).catch(() => {})
        }
        const written = commit(rows)
        // Under its mark, a commit binds although its writer dies next.
        if (bindsFromCommit && recorder.now() - startedAt < MARK_COVERS_MS) bind(app, written)
        if (evicts)
          await read(app, 'many', rows, (loadRows, options) => app.cache.many(rows, loadRows, options))
        await app.sleep(dice.lapse(3000))
        if (dice.chance(0.1)) throw ownError()
        return written
      }
      const named = way === 'named' ? { keys, tags } : { keys: [], tags: [] }
      bind(app, await app.cache.update(named.keys, own(write), { tags: named.tags, delay }))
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
