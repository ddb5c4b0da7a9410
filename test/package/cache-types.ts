// Compiled, never run: see cache-types.test.ts.
import { connect, type CacheOptions, type Defined } from 'holdfast'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
declare function gives<Expected>(): <Actual>(
  call: Promise<Actual>,
  ...fault: Same<Actual, Expected> extends true ? [] : [never]
) => void

interface Row {
  id: number
  shop: string
}
declare const find: (id: number) => Promise<Row | undefined>
declare const findAll: (ids: number[]) => Promise<Row[]>
const { cache, cacheAside, bloom } = connect('memory://')
const ttl = '1m'

export const product: Defined<number, Row | undefined> = cache.define('product', find, { ttl })
const tagged = cache.define('tagged', (id: number) => find(id), {
  ttl: (row) => (row ? '1h' : 0),
  tags: (id) => [id.toFixed(), ['all']],
  tagsOf: (row) => row?.shop ?? [],
})
gives<Row | undefined>()(tagged(7, { signal: AbortSignal.abort() }))
gives<(Row | undefined)[]>()(tagged.many([7]))
gives<Row | undefined>()(tagged.refresh(7))
gives<number>()(tagged.update(7, () => Promise.resolve(Date.now())))
// @ts-expect-error: the wrong type
void tagged('7')
// @ts-expect-error: no argument
void tagged.invalidate()
// @ts-expect-error: the check itself can fail
gives<Row>()(tagged(7))

const home = cache.define('home', () => [Date.now()], { ttl, fallback: [] })
gives<number[]>()(home())
// @ts-expect-error: it takes none
void home(1)
gives<number>()(cache.define('paged', (page: number = 1) => page, { ttl })())
gives<number | string>()(cache.define('soft', (id: number) => id, { ttl, fallback: () => String() })(1))

const batched = cache.define('batched', find, {
  ttl,
  loadMany: async (ids) => new Map((await findAll(ids)).map((row) => [row.id, row])),
  tagsOf: (row) => (row === null ? [] : row.shop),
})
gives<Row | null>()(batched(7))
gives<Row | null>()(batched.refresh(7))
const tagsFirst = cache.define('tagsFirst', find, {
  ttl,
  tagsOf: (row) => row?.shop ?? [],
  loadMany: async (ids) => new Map((await findAll(ids)).map((row) => [row.id, row])),
})
gives<Row | null>()(tagsFirst(7))
// @ts-expect-error: rows of another type
cache.define('wrong', find, { ttl, loadMany: () => new Map([[1, 'text']]) })

const guard = { filter: bloom('ids', { capacity: 10 }) }
const guarded = cache.define('guarded', (row: Row) => row.id, {
  ttl,
  guard: { ...guard, item: (row) => row.id },
})
gives<number | undefined>()(guarded({ id: 1, shop: 'a' }))
// @ts-expect-error: a misspelt option
cache.define('misspelt', find, { ttl, tag: 'a' })
// @ts-expect-error: two parameters
cache.define('list', (shop: string, page: number) => shop + page, { ttl })

gives<Row[]>()(
  cacheAside('k', () => findAll([]), {
    ttl: (rows) => rows.length,
    tagsOf: (rows) => rows.map(({ shop }) => shop),
  }),
)
const shared: CacheOptions = { ttl }
gives<Row[]>()(cacheAside('k', () => findAll([]), shared))
// @ts-expect-error: a missing row is null here
void cache.many(['k'], () => new Map<string, Row>(), { ttl, tagsOf: (row) => row.shop })
