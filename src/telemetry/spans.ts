import { SpanStatusCode, type Attributes, type Tracer } from '@opentelemetry/api'
import type { Instance } from '../client/instance.js'

/** Events fire in the caller's async context, so each span is made afterwards, as a child of the caller's own. */
export function recordSpans(on: Instance['on'], tracer: Tracer): (() => void)[] {
  function record(name: string, durationMs: number, attributes: Attributes, failure?: string): void {
    const endTime = Date.now()
    const span = tracer.startSpan(`holdfast.${name}`, { startTime: endTime - durationMs, attributes })
    if (failure !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message: failure })
    span.end(endTime)
  }
  const ofLock = (name: string) => ({ 'holdfast.lock.name': name })

  return [
    on('cache:load', ({ keys, durationMs, failed }) => {
      const attributes = { 'holdfast.cache.key': keys[0], 'holdfast.cache.key_count': keys.length }
      record('cache.load', durationMs, attributes, failed ? 'The loader failed' : undefined)
    }),
    on('lock:acquired', ({ name, durationMs }) => record('lock.wait', durationMs, ofLock(name))),
    on('lock:timeout', ({ name, durationMs }) =>
      record('lock.wait', durationMs, ofLock(name), 'LOCK_TIMEOUT'),
    ),
    on('lock:released', ({ name, durationMs }) => record('lock.hold', durationMs, ofLock(name))),
    on('lock:lost', ({ name, error }) => record('lock.lost', 0, ofLock(name), error.message)),
  ]
}
