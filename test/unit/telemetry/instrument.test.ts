import { SpanStatusCode, trace } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { ofServer } from '../../../src/telemetry/attributes.js'
import { instrument } from '../../../src/telemetry/index.js'
import { createTestKit } from '../../../src/testing/index.js'

const TTL = { ttl: '1m' }

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

const spans = new InMemorySpanExporter()
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }).register()

let kit, app, reader, stop
beforeEach(async () => {
  vi.useFakeTimers()
  spans.reset()
  kit = await createTestKit({ seed: 1 })
  app = kit.connect()
  reader = new OnDemandReader()
  stop = instrument(app, { meterProvider: new MeterProvider({ readers: [reader] }) })
})
afterEach(() => kit.close().finally(vi.useRealTimers))

/** Each series as `name attributes`, with a counter's value or a histogram's sum. */
async function series() {
  const { resourceMetrics } = await reader.collect()
  const points = resourceMetrics.scopeMetrics
    .flatMap(({ metrics }) => metrics)
    .flatMap(({ descriptor, dataPoints }) =>
      dataPoints.map(({ attributes, value }) => [
        [descriptor.name, ...Object.values(attributes)].join(' '),
        value.sum ?? value,
      ]),
    )
  return Object.fromEntries(points)
}

const taking = (ms) => () => vi.advanceTimersByTimeAsync(ms).then(() => 'a secret row')

test('reads, loads, locks and limits are counted, with no key as an attribute', async () => {
  for (let read = 0; read < 3; read++) await app.cacheAside('k', taking(250), TTL)
  await app.lock.withLock('job', taking(500))
  const login = app.limiter('login', { limit: 1, per: '1m' })
  for (let attempt = 0; attempt < 3; attempt++) await login.take('ada')
  stop()
  await app.cacheAside('k', taking(250), TTL)
  expect(await series()).toEqual({
    'holdfast.cache.reads miss': 1,
    'holdfast.cache.reads hit': 2,
    'holdfast.cache.load.duration': 0.25,
    'holdfast.lock.wait.duration acquired': 0,
    'holdfast.lock.hold.duration': 0.5,
    'holdfast.limiter.decisions login allowed false': 1,
    'holdfast.limiter.decisions login refused false': 2,
  })
})

test('an outage and the lock that it cost are counted', async () => {
  const hold = await app.lock.acquire('job')
  app.faults.cut()
  await vi.advanceTimersByTimeAsync(40_000)
  app.faults.heal()
  await vi.advanceTimersByTimeAsync(1000)
  expect(hold.signal.aborted).toBe(true)
  const counted = Object.fromEntries(
    Object.entries(await series()).map(([name, value]) => [name.split(' ')[0], value]),
  )
  expect(counted).toMatchObject({ 'holdfast.outages': 1, 'holdfast.lock.losses': 1 })
  expect(Math.floor(counted['holdfast.outage.duration'])).toBe(40)
})

test("each span is a child of its own caller's, and holds no value", async () => {
  const request = (name) =>
    trace.getTracer('test').startActiveSpan(name, async (span) => {
      await app.lock.withLock(name, () => app.cacheAside(name, () => 'a secret row', TTL))
      await app.cacheAside(`${name}!`, () => Promise.reject(new Error('a secret row')), TTL).catch(() => {})
      return span.spanContext().spanId
    })
  const parents = await Promise.all(['a', 'b'].map(request))
  for (const [index, name] of ['a', 'b'].entries()) {
    const children = spans
      .getFinishedSpans()
      .filter((span) => span.parentSpanContext?.spanId === parents[index])
    expect(children.map((span) => [span.name, Object.values(span.attributes)[0], span.status.code])).toEqual([
      ['holdfast.lock.wait', name, SpanStatusCode.UNSET],
      ['holdfast.cache.load', name, SpanStatusCode.UNSET],
      ['holdfast.lock.hold', name, SpanStatusCode.UNSET],
      ['holdfast.cache.load', `${name}!`, SpanStatusCode.ERROR],
    ])
    expect(JSON.stringify(children.map(({ attributes, status }) => [attributes, status]))).not.toContain(
      'secret',
    )
  }
})

test('a defined function has series of its own, and attributes are named as the conventions ask', async () => {
  const product = app.cache.define(
    'product',
    (id) => (id ? taking(250)() : Promise.reject(new RangeError())),
    TTL,
  )
  for (const id of [7, 7, 0]) await product(id).catch(() => {})
  await product.update(7, taking(500))
  expect(await series()).toEqual({
    'holdfast.cache.reads product miss': 2,
    'holdfast.cache.reads product hit': 1,
    'holdfast.cache.load.duration product': 0.25,
    'holdfast.cache.load.duration product RangeError': 0,
    'holdfast.cache.write.duration product update': 0.5,
  })
  const [{ metrics }] = (await reader.collect()).resourceMetrics.scopeMetrics
  const names = metrics.flatMap(({ dataPoints }) =>
    dataPoints.flatMap(({ attributes }) => Object.keys(attributes)),
  )
  expect([...new Set(names)].sort()).toEqual([
    'error.type',
    'holdfast.cache.name',
    'holdfast.cache.operation',
    'holdfast.cache.result',
  ])
})

test.each([
  ['cache.internal:6379', { 'server.address': 'cache.internal', 'server.port': 6379 }],
  ['[::1]:7000', { 'server.address': '::1', 'server.port': 7000 }],
  ['cluster', { 'server.address': 'cluster' }],
])('the server %s is given as an address and a port', (server, attributes) => {
  expect(ofServer(server)).toEqual(attributes)
})

test("a loader's own spans are children of the load's, and the caller's next ones are not", async () => {
  const tracer = trace.getTracer('test')
  const product = app.cache.define('product', async () => (await null, tracer.startSpan('query').end()), TTL)
  await tracer.startActiveSpan('request', async (span) => {
    await product(7)
    tracer.startSpan('render').end()
    span.end()
  })
  const all = spans.getFinishedSpans()
  const parentOf = (span) =>
    all.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)
  expect(all.map((span) => [span.name, parentOf(span)?.name])).toEqual([
    ['query', 'holdfast.cache.load'],
    ['holdfast.cache.load', 'request'],
    ['render', 'request'],
    ['request', undefined],
  ])
  expect(all[1].attributes).toMatchObject({
    'holdfast.cache.name': 'product',
    'holdfast.cache.key': 'product:7',
  })
})

test('a span lasts as long as its load', async () => {
  await app.cacheAside('k', taking(2000), TTL)
  expect(spans.getFinishedSpans().map(({ duration }) => duration)).toEqual([[2, 0]])
})
