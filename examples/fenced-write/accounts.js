export const SCHEMA = `
  CREATE TABLE IF NOT EXISTS holdfast_accounts (
    id text PRIMARY KEY,
    balance integer NOT NULL,
    fence bigint NOT NULL DEFAULT 0
  )`

export class StaleHolderError extends Error {
  name = 'StaleHolderError'
  message = 'a later holder of the lock has been at this account'
}

/**
 * Reads a balance, has `change` work out the new one, and writes that, all under the account's lock.
 * `db` is a `pg` pool, or anything else with its `query`.
 */
export function changeBalance({ db, lock }, id, change, lockOptions) {
  async function fenced(sql, values) {
    const { rows } = await db.query(sql, values)
    if (rows.length === 0) throw new StaleHolderError()
    return rows[0].balance
  }

  async function work({ token }) {
    // The read leaves the token on the row. Otherwise an earlier holder could still write between it and our write.
    const read = 'UPDATE holdfast_accounts SET fence = $2 WHERE id = $1 AND fence <= $2 RETURNING balance'
    const balance = await change(await fenced(read, [id, token]))
    // No check of `signal` could replace this one: the process may freeze between the check and the write.
    const write = 'UPDATE holdfast_accounts SET balance = $3 WHERE id = $1 AND fence = $2 RETURNING balance'
    return fenced(write, [id, token, balance])
  }

  return lock.withLock(`account:${id}`, work, lockOptions)
}
