import { connect } from 'holdfast'
import { Redis } from 'ioredis'
import { openDatabase } from '../../examples/shop/database.js'
import { serve } from '../../examples/shop/routes.js'
import { withHoldfast } from '../../examples/shop/with-holdfast.js'

/** Milliseconds on a clock that all processes of the machine share. */
const now = () => Number(process.hrtime.bigint()) / 1e6

/** The shop as it is, but for a lease that a short freeze outlasts. It records what HTTP does not show. */
export default async ({ databaseUrl, sentinel, ttl, index }) => {
  const name = `shop-${index}`
  const [holds, admissions, outages] = [[], [], []]
  const db = await openDatabase(databaseUrl)
  const holdfast = connect(new Redis({ ...sentinel, lazyConnect: true }))
  holdfast.on('outage', () => outages.push({ process: name, from: now(), until: Infinity }))
  holdfast.on('recovery', () => (outages.at(-1).until = now()))
  holdfast.on('warning', () => {})

  function withLock(lockName, work) {
    const askedAt = now()
    async function recordedWork(context) {
      const { signal, token } = context
      // Each time is taken before the look at the signal, so the hold was valid then, whenever a freeze falls.
      const from = now()
      const owner = `${name}/${holds.length}`
      const hold = {
        process: name,
        name: lockName,
        mode: 'exclusive',
        owner,
        token,
        askedAt,
        from,
        until: from,
      }
      if (!signal.aborted) holds.push(hold)
      function look() {
        const time = now()
        if (!signal.aborted) hold.until = time
      }
      const looking = setInterval(look, 2)
      try {
        return await work(context)
      } finally {
        clearInterval(looking)
        look()
      }
    }
    return holdfast.lock.withLock(lockName, recordedWork, { ttl })
  }

  function noteArrival(req, res, next) {
    res.locals.startedAt = now()
    next()
  }

  function noteAdmission(req, res, next) {
    const allowance = req.rateLimit.degraded ? `${req.body.user} in ${name}` : req.body.user
    admissions.push({ allowance, cost: 1, startedAt: res.locals.startedAt, endedAt: now() })
    next()
  }

  await holdfast.ready()
  const shop = await withHoldfast(db, { ...holdfast, lock: { withLock } })
  const server = await serve({ ...shop, loginGuards: [noteArrival, ...shop.loginGuards, noteAdmission] })

  return {
    address: () => ({ name, url: server.url }),

    /** Freezes this process from inside its next sale, where it holds the lock and has read the stock. */
    freezeInNextSale() {
      const { recordSale } = db
      return new Promise((resolve) => {
        db.recordSale = async (...args) => {
          db.recordSale = recordSale
          resolve()
          await new Promise((sent) => setTimeout(sent, 5))
          process.kill(process.pid, 'SIGSTOP')
          return recordSale(...args)
        }
      })
    },

    /** Closes everything, and gives the records and what is still open. */
    async close() {
      await Promise.all([server.close(), holdfast.close(), db.close()])
      const count = (kind) => process.getActiveResourcesInfo().filter((each) => each === kind).length
      const open = () => ({ timers: count('Timeout'), connections: count('TCPSocketWrap') })
      // Sockets take a few turns of the event loop to go.
      for (const until = now() + 3000; now() < until && open().timers + open().connections > 0;)
        await new Promise(setImmediate)
      return { holds, admissions, outages, closing: { process: name, ...open() } }
    },
  }
}
