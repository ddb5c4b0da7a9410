import { SpanStatusCode, type Attributes, type Tracer } from '@opentelemetry/api'
import type { Instance } from '../client/instance.js'
import { ofDefined, ofError } from './attributes.js'

/** Events fire in the caller's async context, so each span is a child of the caller's own. */
export function recordSpans(on: Instance['on'], tracer: Tracer): (() => void)[] {
  /** Makes a span for what has just ended. */
  function record(name: string, durationMs: number, attributes: Attributes, failure?: string): void {
    const endTime = Date.now()
    const span = tracer.startSpan(`holdfast.${name}`, { startTime: endTime - durationMs, attributes })
    if (failure !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message: failure })
    span.end(endTime)
  }
  function traceLoad<T>(attributes: Attributes, load: () => Promise<T>): Promise<T> {
    return tracer.startActiveSpan(
      'holdfast.cache.load',
      { attributes, startTime: Date.now() },
      async (span) => {
        try {
          return await load()
        } catch (error) {
          span
            .setAttributes(ofError(error))
            .setStatus({ code: SpanStatusCode.ERROR, message: 'The loader failed' })
          throw error
        } finally {
          span.end(Date.now())
        }
      },
    )
  }
  const ofLock = (name: string) => ({ 'holdfast.lock.name': name })

  return [
    on('cache:loading', ({ keys, name, wrap }) => {
      const attributes = {
        'holdfast.cache.key': keys[0],
        'holdfast.cache.key_count': keys.length,
        ...ofDefined(name),
      }
      wrap((load) => traceLoad(attributes, load))
    }),
    on('lock:acquired', ({ name, durationMs }) => record('lock.wait', durationMs, ofLock(name))),
    on('lock:timeout', ({ name, durationMs }) =>
      record('lock.wait', durationMs, { ...ofLock(name), 'error.type': 'LOCK_TIMEOUT' }, 'LOCK_TIMEOUT'),
    ),
    on('lock:released', ({ name, durationMs }) => record('lock.hold', durationMs, ofLock(name))),
    on('lock:lost', ({ name, error }) =>
      record('lock.lost', 0, { ...ofLock(name), ...ofError(error) }, error.message),
    ),
  ]
}
