// Only compiled, by package.slow.ts.
import { PGlite } from '@electric-sql/pglite'
import { connect } from 'holdfast'
import { followPostgres } from 'holdfast/postgres'
import pg from 'pg'

const holdfast = connect('memory://')
const { rows } = await followPostgres(holdfast, new pg.Pool(), { products: ['id', 'shop_id'], settings: [] })
await followPostgres(holdfast, new PGlite(), { products: ['id'] })
await holdfast.cacheAside('product:7', () => 1, { ttl: '1h', tags: rows('products', { id: 7n }) })
rows('products', { id: '7', shop_id: null })
rows('settings')

// @ts-expect-error The table was not declared.
rows('orders')
// @ts-expect-error The column was not declared.
rows('products', { price: 1 })
// @ts-expect-error It names no row.
rows('products', {})
// @ts-expect-error It names no row.
rows('products', { id: undefined })
// @ts-expect-error The table has no followed columns.
rows('settings', { id: 1 })
// @ts-expect-error It is one connection, not a pool.
await followPostgres(holdfast, new pg.Client(), { products: ['id'] })
