import { metrics, trace, type MeterProvider, type TracerProvider } from '@opentelemetry/api'
import { requireFunction, requireOptions } from '../base/arguments.js'
import type { Instance } from '../client/instance.js'
import { recordMetrics } from './metrics.js'
import { recordSpans } from './spans.js'

export interface InstrumentOptions {
  /** Default: the global one, which must be registered first. */
  meterProvider?: MeterProvider
  /** Default: the global one. */
  tracerProvider?: TracerProvider
}

const SCOPE = 'holdfast'

/**
 * Reports what an instance does as OpenTelemetry metrics and spans. Returns a function that stops it.
 * @example
 * const holdfast = connect(url)
 * instrument(holdfast)
 */
export function instrument(instance: Pick<Instance, 'on'>, options: InstrumentOptions = {}): () => void {
  requireFunction("the instance's on", instance?.on)
  requireOptions('the options of instrument', options, ['meterProvider', 'tracerProvider'])
  const { meterProvider = metrics, tracerProvider = trace } = options
  const stops = [
    ...recordMetrics(instance.on, meterProvider.getMeter(SCOPE)),
    ...recordSpans(instance.on, tracerProvider.getTracer(SCOPE)),
  ]
  return () => stops.forEach((stop) => stop())
}
