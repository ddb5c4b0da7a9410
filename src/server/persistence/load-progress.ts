import type { ServiceHost } from '../service.js'

const REPORT_INTERVAL_MS = 1000

/** How far a load has come, for the server's log and for INFO. */
export class LoadProgress {
  totalBytes = 0
  loadedBytes = 0
  private readonly startedAt: number
  private readonly startTime: number
  private reportedAt: number

  constructor(private readonly server: ServiceHost) {
    this.startedAt = this.reportedAt = server.clock.monotonic()
    this.startTime = server.clock.now()
  }

  get seconds(): number {
    return (this.server.clock.monotonic() - this.startedAt) / 1000
  }

  advance(bytes: number): void {
    this.loadedBytes += bytes
    const now = this.server.clock.monotonic()
    if (now - this.reportedAt < REPORT_INTERVAL_MS) return
    this.reportedAt = now
    this.server.log('notice', `Loading: ${Math.floor(this.percent)}%, about ${this.secondsLeft} s left`)
  }

  info(): Record<string, string | number> {
    return {
      loading_start_time: Math.floor(this.startTime / 1000),
      loading_total_bytes: this.totalBytes,
      loading_loaded_bytes: this.loadedBytes,
      loading_loaded_perc: this.percent.toFixed(2),
      loading_eta_seconds: this.secondsLeft,
    }
  }

  private get percent(): number {
    return (100 * this.loadedBytes) / Math.max(1, this.totalBytes)
  }

  private get secondsLeft(): number {
    if (this.loadedBytes === 0) return 1
    return Math.ceil((this.seconds * (this.totalBytes - this.loadedBytes)) / this.loadedBytes)
  }
}
