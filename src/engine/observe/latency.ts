import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { Engine } from '../engine.js'
import { latencyThreshold, latencyTracking } from '../settings/general.js'
import { Histogram } from './histogram.js'

const MOST_SPIKES = 160

/** The slow runs of one kind of event. */
export interface SpikeHistory {
  /** Oldest first, and only the worst of each second. Never empty. */
  readonly spikes: { readonly second: number; milliseconds: number }[]
  worstEver: number
}

/** What LATENCY reports: how each command's times are spread, and when one was slow. */
export class Latency {
  readonly events = new Map<string, SpikeHistory>()
  private isTracking = false
  private thresholdMs = Infinity

  constructor(private readonly engine: Pick<Engine, 'settings' | 'now'>) {
    engine.settings.follow(latencyTracking, (isOn) => (this.isTracking = isOn))
    engine.settings.follow(latencyThreshold, (milliseconds) => (this.thresholdMs = milliseconds || Infinity))
  }

  record(command: Command, milliseconds: number): void {
    if (this.isTracking) (command.durations ??= new Histogram()).add(milliseconds)
    if (milliseconds >= this.thresholdMs)
      this.addSpike(command.flags & Flag.fast ? 'fast-command' : 'command', Math.floor(milliseconds))
  }

  private addSpike(event: string, milliseconds: number): void {
    const history = this.events.get(event) ?? { spikes: [], worstEver: 0 }
    this.events.set(event, history)
    history.worstEver = Math.max(history.worstEver, milliseconds)
    const second = Math.floor(this.engine.now / 1000)
    const last = history.spikes.at(-1)
    if (last?.second === second) last.milliseconds = Math.max(last.milliseconds, milliseconds)
    else if (history.spikes.push({ second, milliseconds }) > MOST_SPIKES) history.spikes.shift()
  }
}
