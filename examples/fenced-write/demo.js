// A holder stalls past its lease, and PostgreSQL refuses its late write. Run: node examples/fenced-write/demo.js
import { PGlite } from '@electric-sql/pglite'
import { connect } from 'holdfast'
import { SCHEMA, changeBalance } from './accounts.js'

const db = await PGlite.create()
await db.query(SCHEMA)
await db.query("INSERT INTO holdfast_accounts (id, balance) VALUES ('ada', 100)")
const [slow, other] = [connect('memory://bank'), connect('memory://bank')]

async function withdrawAfterStalling(balance) {
  console.log(`The first holder reads ${balance}, and stalls.`)
  const written = await changeBalance({ db, lock: other.lock }, 'ada', (current) => current + 50)
  console.log(`Its lease ends. The second holder pays in 50, and writes ${written}.`)
  return balance - 30
}

// With `maxHold` the lease goes unrenewed, as that of a frozen process would.
await changeBalance({ db, lock: slow.lock }, 'ada', withdrawAfterStalling, { ttl: '1s', maxHold: 1 }).catch(
  (error) => console.log(`The first holder's late write is refused: ${error.message}.`),
)
const { rows } = await db.query('SELECT balance FROM holdfast_accounts')
console.log(`The balance is ${rows[0].balance}.`)

await Promise.all([slow.close(), other.close(), db.close()])
