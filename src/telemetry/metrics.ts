import type { Meter } from '@opentelemetry/api'
import type { Instance } from '../client/instance.js'
import { ofDefined, ofError, ofServer } from './attributes.js'

/** In seconds. The SDK's own boundaries are meant for milliseconds. */
const BOUNDARIES = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300]

/** Keys and lock names are no attributes here: each value would be a time series of its own. */
export function recordMetrics(on: Instance['on'], meter: Meter): (() => void)[] {
  const counter = (name: string, description: string) =>
    meter.createCounter(`holdfast.${name}`, { description })
  function durations(name: string, description: string) {
    const options = { description, unit: 's', advice: { explicitBucketBoundaries: BOUNDARIES } }
    const histogram = meter.createHistogram(`holdfast.${name}.duration`, options)
    return (durationMs: number, attributes = {}) => histogram.record(durationMs / 1000, attributes)
  }

  const reads = counter('cache.reads', 'Cache reads, by result')
  const refusedFills = counter('cache.refused_fills', 'Loaded values that were not stored')
  const degraded = counter(
    'cache.degraded',
    'Failed or slow loads that were answered with a stale value or the fallback',
  )
  const guarded = counter('cache.guarded', 'Misses that a Bloom guard turned away')
  const load = durations('cache.load', 'Time in loaders')
  const write = durations('cache.write', 'Time in updates, invalidations and clears')
  const wait = durations('lock.wait', 'Time until a lock was granted or given up')
  const hold = durations('lock.hold', 'Time that locks were held')
  const losses = counter('lock.losses', 'Locks that were lost while held')
  const decisions = counter('limiter.decisions', 'Limiter decisions, by result')
  const outage = durations('outage', 'Length of the outages that have ended')
  const outages = counter('outages', 'Outages that have begun')
  const epochs = counter('epochs.ended', 'Times that a server may have lost writes')

  function read(name: string | undefined, result: string): void {
    reads.add(1, { ...ofDefined(name), 'holdfast.cache.result': result })
  }
  function decide({ name, degraded }: { name: string; degraded: boolean }, result: string): void {
    decisions.add(1, {
      'holdfast.limiter.name': name,
      'holdfast.limiter.result': result,
      'holdfast.limiter.degraded': degraded,
    })
  }

  return [
    on('cache:hit', ({ name, tier }) => read(name, tier === 'local' ? 'local_hit' : 'hit')),
    on('cache:miss', ({ name }) => read(name, 'miss')),
    on('cache:fill-refused', ({ name }) => refusedFills.add(1, ofDefined(name))),
    on('cache:degraded', ({ name, served }) =>
      degraded.add(1, { ...ofDefined(name), 'holdfast.cache.served': served }),
    ),
    on('cache:guarded', ({ name }) => guarded.add(1, ofDefined(name))),
    on('cache:load', ({ name, durationMs, failed, error }) =>
      load(durationMs, { ...ofDefined(name), ...(failed && ofError(error)) }),
    ),
    on('cache:write', ({ name, operation, durationMs, failed, error }) =>
      write(durationMs, {
        ...ofDefined(name),
        'holdfast.cache.operation': operation,
        ...(failed && ofError(error)),
      }),
    ),
    on('lock:acquired', ({ durationMs }) => wait(durationMs, { 'holdfast.lock.result': 'acquired' })),
    on('lock:timeout', ({ durationMs }) => wait(durationMs, { 'holdfast.lock.result': 'timeout' })),
    on('lock:released', ({ durationMs }) => hold(durationMs)),
    on('lock:lost', () => losses.add(1)),
    on('limiter:allowed', (event) => decide(event, 'allowed')),
    on('limiter:refused', (event) => decide(event, 'refused')),
    on('outage', ({ server }) => outages.add(1, ofServer(server))),
    on('epoch:ended', ({ server, cause }) =>
      epochs.add(1, { ...ofServer(server), 'holdfast.epoch.cause': cause }),
    ),
    on('recovery', ({ server, durationMs }) => outage(durationMs, ofServer(server))),
  ]
}
