import type { Engine } from '../engine.js'
import { lfuDecayTime, lfuLogFactor, maxmemoryPolicy } from '../settings/general.js'

const TICK_MS = 100
const FIRST_FREQUENCY = 5
const HIGHEST_FREQUENCY = 255

/**
 * Packs how a key is used into 32 bits. That is the time of its last use, or under an LFU policy the minute of its
 * last use and a logarithmic counter (Morris, 1978) that fades with time, as in Redis.
 */
export class Usage {
  tracksFrequency = false

  constructor(private readonly engine: Pick<Engine, 'now' | 'random' | 'settings'>) {
    engine.settings.follow(maxmemoryPolicy, (policy) => (this.tracksFrequency = policy.endsWith('lfu')))
  }

  initial(): number {
    return this.tracksFrequency ? this.withFrequency(FIRST_FREQUENCY) : this.withIdleMs(0)
  }

  touched(usage: number): number {
    if (!this.tracksFrequency) return this.withIdleMs(0)
    const frequency = this.frequency(usage)
    const odds = Math.max(frequency - FIRST_FREQUENCY, 0) * this.engine.settings.get(lfuLogFactor) + 1
    const rises = frequency < HIGHEST_FREQUENCY && this.engine.random.fraction() * odds < 1
    return this.withFrequency(rises ? frequency + 1 : frequency)
  }

  idleMs(usage: number): number {
    return Math.max(0, (this.withIdleMs(0) - usage) | 0) * TICK_MS
  }

  frequency(usage: number): number {
    const decayMinutes = this.engine.settings.get(lfuDecayTime)
    const idleMinutes = (this.minute() - (usage >>> 8)) & 0xffff
    return Math.max(0, (usage & 0xff) - (decayMinutes === 0 ? 0 : Math.floor(idleMinutes / decayMinutes)))
  }

  withIdleMs(idleMs: number): number {
    return ((this.engine.now - idleMs) / TICK_MS) | 0
  }

  withFrequency(frequency: number): number {
    return (this.minute() << 8) | frequency
  }

  private minute(): number {
    return (this.engine.now / 60_000) & 0xffff
  }
}
