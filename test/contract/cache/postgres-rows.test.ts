import Decimal from 'decimal.js'
import pg from 'pg'
import { describe, expect, onTestFinished, test } from 'vitest'
import { connect } from '../../../src/index.js'
import { startPostgres } from '../../support/postgres.js'
import { has } from '../../support/programs.js'
import { mustNotLoad, TTL } from './support.js'

const QUERY = `select 1::int4 as id, 9007199254740993::int8 as big, 19.99::numeric as price, 'NaN'::float8 as nan,
  now() as at, '\\x00ff'::bytea as bytes, '{"a":[1,null]}'::jsonb as doc, array['x', null] as list,
  null as nothing, '(1,2)'::point as place, interval '1 day 2 hours' as lasts`

describe.runIf(has('postgres'))('rows from PostgreSQL', () => {
  test('are cached once their classes are registered, and come back equal', async () => {
    const server = await startPostgres()
    const db = new pg.Client(server.url)
    onTestFinished(() => db.end().finally(server.stop))
    await db.connect()
    db.setTypeParser(pg.types.builtins.NUMERIC, (text) => new Decimal(text))
    const load = async () => (await db.query(QUERY)).rows

    await using partly = connect('memory://', { types: { Decimal } })
    const warnings = []
    partly.on('warning', ({ message }) => warnings.push(message))
    const [{ lasts }] = await partly.cacheAside('rows', load, TTL)
    expect(warnings).toEqual([expect.stringMatching(/value\[0\]\.lasts .* types: \{ PostgresInterval \}$/)])

    await using fully = connect('memory://', { types: { Decimal, PostgresInterval: lasts.constructor } })
    const miss = await fully.cacheAside('rows', load, TTL)
    const hit = await fully.cacheAside('rows', mustNotLoad, TTL)
    expect(hit).toStrictEqual(miss)
    expect([hit[0].price.plus(1).toString(), hit[0].lasts.toPostgres()]).toEqual([
      '20.99',
      lasts.toPostgres(),
    ])
  })
})
