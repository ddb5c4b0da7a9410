import type { Events } from '../../client/events.js'
import type { Read } from './filler.js'

/** A hit undoes so many misses, so the balance rises only while more than three reads in four miss. */
const MISSES_A_HIT = 3
const COLD_BALANCE = 128
const HIGHEST_BALANCE = 2 * COLD_BALANCE

/** Reports each read as a hit or a miss, by the first answer that it gets, and knows whether most have lately missed. */
export class Tally {
  private balance = 0

  constructor(private readonly events: Events) {}

  isCold(): boolean {
    return this.balance >= COLD_BALANCE
  }

  hit(read: Read, tier: 'local' | 'shared'): void {
    if (read.isCounted) return
    read.isCounted = true
    if (tier === 'shared') this.balance = Math.max(0, this.balance - MISSES_A_HIT)
    this.events.emit('cache:hit', { key: read.target.key, name: read.target.policy.name, tier })
  }

  miss(read: Read): void {
    if (read.isCounted) return
    read.isCounted = true
    this.balance = Math.min(HIGHEST_BALANCE, this.balance + 1)
    this.events.emit('cache:miss', { key: read.target.key, name: read.target.policy.name })
  }
}
