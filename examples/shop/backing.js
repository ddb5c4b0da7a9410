import { connect } from 'holdfast'
import { openDatabase } from './database.js'

/** Opens the database and the Redis that the environment names, or else those inside this process. */
export async function openBacking({ DATABASE_URL, REDIS_URL } = process.env) {
  const db = await openDatabase(DATABASE_URL)
  const holdfast = connect(REDIS_URL ?? 'memory://', { prefix: 'holdfast-shop:' })
  await holdfast.ready()
  return {
    db,
    holdfast,
    description: `${DATABASE_URL ? 'PostgreSQL' : 'PGlite'} and ${REDIS_URL ? 'Redis' : 'the bundled engine'}`,
    async close() {
      await holdfast.close()
      await db.close()
    },
  }
}
