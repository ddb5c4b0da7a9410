import { setImmediate as nextTurn } from 'node:timers/promises'
import { connect } from 'holdfast'
import { Redis } from 'ioredis'
import pg from 'pg'
import { changeBalance } from '../../../examples/fenced-write/accounts.js'

export default async ({ url, databaseUrl }) => {
  const { lock, ready } = connect(url)
  const redis = new Redis(url)
  const db = databaseUrl && new pg.Pool({ connectionString: databaseUrl })
  await ready()
  let proceed, outcome

  async function increment() {
    const count = Number(await redis.get('counter'))
    await nextTurn()
    await redis.set('counter', count + 1)
  }

  return {
    increment: (times) =>
      Promise.all(Array.from({ length: times }, () => lock.withLock('counter', increment))),

    deposit: (amount) => changeBalance({ db, lock }, 'ada', (balance) => balance + amount),

    /** Resolves once the balance is read. The write waits for `finishWithdrawal`. */
    beginWithdrawal: (amount) =>
      new Promise((onRead, onFailure) => {
        function change(balance) {
          onRead(balance)
          return new Promise((resolve) => (proceed = () => resolve(balance - amount)))
        }
        outcome = changeBalance({ db, lock }, 'ada', change, { ttl: '1s' })
        outcome.catch(onFailure)
      }),

    finishWithdrawal() {
      proceed()
      return outcome
    },
  }
}
