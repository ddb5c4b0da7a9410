import type { HoldfastError } from '../../base/errors.js'
import { printWarning } from '../events.js'
import type { Settings } from '../settings.js'

/** A full or read-only server still answers reads, so one success does not prove that it is well again. */
const QUIET_AFTER_REFUSAL_MS = 3000

/** Turns a server's many failures into one `outage` and one `recovery`. */
export class Health {
  private outageBegan: number | undefined
  private refusedAt = -Infinity

  constructor(
    private readonly settings: Settings,
    private readonly server: string,
  ) {}

  get isOut(): boolean {
    return this.outageBegan !== undefined
  }

  failed(error: HoldfastError): void {
    if (this.isOut || error.code !== 'UNAVAILABLE') return
    const { clock, events } = this.settings
    this.outageBegan = clock.monotonic()
    if (!events.emit('outage', { server: this.server, error })) {
      printWarning('HOLDFAST_OUTAGE', `${error.message} (${this.server})`)
    }
  }

  /** The server answered, but with an error that says it cannot serve. */
  refused(error: HoldfastError): void {
    if (error.code === 'UNAVAILABLE') this.refusedAt = this.settings.clock.monotonic()
    this.failed(error)
  }

  served(): void {
    if (this.settings.clock.monotonic() - this.refusedAt >= QUIET_AFTER_REFUSAL_MS) this.recovered()
  }

  recovered(): void {
    if (this.outageBegan === undefined) return
    const durationMs = this.settings.clock.monotonic() - this.outageBegan
    this.outageBegan = undefined
    this.settings.events.emit('recovery', { server: this.server, durationMs })
  }
}
