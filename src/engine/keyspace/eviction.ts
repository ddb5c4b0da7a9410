import { randomBelow } from '../../base/random.js'
import type { Engine } from '../engine.js'
import { maxmemoryPolicy, maxmemorySamples } from '../settings/general.js'
import type { Database } from './database.js'

const POOL_SIZE = 16

interface Candidate {
  readonly db: Database
  readonly key: string
  readonly usage: number
}

/**
 * Chooses keys to evict. Keeping all keys in order of use would cost two links for each, so, like Redis, it samples
 * a few and remembers the best candidates from one eviction to the next.
 */
export class Eviction {
  private pool: Candidate[] = []

  constructor(private readonly engine: Engine) {}

  /** Gives `false` if the policy leaves nothing to evict. */
  evictOne(): boolean {
    const policy = this.engine.settings.get(maxmemoryPolicy)
    if (policy === 'noeviction') return false
    const onlyVolatile = policy.startsWith('volatile')
    const databases = this.engine.keyspace.databases.filter(
      (db) => (onlyVolatile ? db.volatileSize : db.size) > 0,
    )
    if (databases.length === 0) return false

    if (policy === 'volatile-ttl') {
      const soonest = (db: Database) => db.table.deadlines.deadlineAt(0)
      const db = databases.reduce((best, other) => (soonest(other) < soonest(best) ? other : best))
      db.discard(db.table.deadlines.rowAt(0), 'evicted')
    } else if (policy.endsWith('random')) {
      const db = databases[randomBelow(this.engine.random, databases.length)]!
      db.discard(this.randomRow(db, onlyVolatile), 'evicted')
    } else {
      do this.refillPool(databases, onlyVolatile)
      while (!this.evictFromPool(onlyVolatile))
    }
    return true
  }

  private randomRow({ table }: Database, onlyVolatile: boolean): number {
    const { random } = this.engine
    const { deadlines } = table
    return onlyVolatile
      ? deadlines.rowAt(randomBelow(random, deadlines.size))
      : randomBelow(random, table.size)
  }

  private refillPool(databases: Database[], onlyVolatile: boolean): void {
    const { usage } = this.engine.keyspace
    for (const db of databases) {
      for (
        let left = Math.min(this.engine.settings.get(maxmemorySamples), POOL_SIZE * db.size);
        left > 0;
        left--
      ) {
        const row = this.randomRow(db, onlyVolatile)
        this.pool.push({ db, key: db.table.keyAt(row), usage: db.table.usageAt(row) })
      }
    }
    const worth = (each: Candidate) =>
      usage.tracksFrequency ? usage.frequency(each.usage) : -usage.idleMs(each.usage)
    this.pool = this.pool.sort((first, second) => worth(second) - worth(first)).slice(-POOL_SIZE)
  }

  // A candidate may since have been removed, used again or made persistent.
  private evictFromPool(onlyVolatile: boolean): boolean {
    for (let candidate = this.pool.pop(); candidate !== undefined; candidate = this.pool.pop()) {
      const { table } = candidate.db
      const row = table.indexOf(candidate.key)
      if (row < 0 || table.usageAt(row) !== candidate.usage) continue
      if (onlyVolatile && table.deadlineAt(row) === undefined) continue
      candidate.db.discard(row, 'evicted')
      return true
    }
    return false
  }
}
