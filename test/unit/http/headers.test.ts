import fc from 'fast-check'
import { expect, onTestFinished, test, vi } from 'vitest'
import { rateLimitHeaders } from '../../../src/http/index.js'

const status = {
  refillAfterMs: 11_001,
  name: 'login',
  limit: 5,
  perMs: 60_000,
  remaining: 4,
  retryAfterMs: 0,
  resetAfterMs: 23_001,
}
const decision = (...changes) => ({ rules: changes.map((change) => ({ ...status, ...change })) })

test('an allowed request shows its policy, with seconds rounded up', () => {
  expect(rateLimitHeaders(decision({}))).toEqual({
    RateLimit: '"login";r=4;t=12',
    'RateLimit-Policy': '"login";q=5;w=60',
  })
  expect(rateLimitHeaders(decision({ perMs: 100 }))['RateLimit-Policy']).toBe('"login";q=5;w=1')
})

test('a refusal waits for the slowest rule, and the legacy headers show that rule', () => {
  vi.setSystemTime(1_000_000)
  onTestFinished(() => void vi.useRealTimers())
  const refused = decision(
    { name: 'a', remaining: 0, retryAfterMs: 1 },
    { name: 'b', limit: 9, remaining: 1, retryAfterMs: 2500 },
  )
  expect(rateLimitHeaders(refused, { legacyHeaders: true })).toEqual({
    RateLimit: '"a";r=0;t=1, "b";r=1;t=3',
    'RateLimit-Policy': '"a";q=5;w=60, "b";q=9;w=60',
    'Retry-After': '3',
    'X-RateLimit-Limit': '9',
    'X-RateLimit-Remaining': '1',
    'X-RateLimit-Reset': '1003',
  })
})

test('what can never pass names no time, and a rule with no limit is left out', () => {
  const never = { limit: 0, remaining: 0, retryAfterMs: Infinity }
  const unlimited = { name: 'all', limit: Infinity, remaining: Infinity }
  expect(rateLimitHeaders(decision(unlimited, never), { legacyHeaders: true })).toEqual({
    RateLimit: '"login";r=0',
    'RateLimit-Policy': '"login";q=0;w=60',
    'X-RateLimit-Limit': '0',
    'X-RateLimit-Remaining': '0',
  })
  expect(rateLimitHeaders(decision(unlimited), { legacyHeaders: true })).toEqual({})
})

test('any names give a well-formed list of distinct strings', () => {
  const anyName = fc.oneof(
    fc.constantFrom('a', 'a-2', 'a", "b', 'a\r\nSet-Cookie: x', '\\', 'x'.repeat(9000)),
    fc.string({ unit: 'binary', minLength: 1 }),
  )
  const property = fc.property(fc.array(anyName, { minLength: 1 }), (names) => {
    const items = rateLimitHeaders(names.map((name) => decision({ name }))).RateLimit.split(', ')
    for (const item of items) expect(item).toMatch(/^"[ !#-[\]-~]{1,70}";r=4;t=12$/)
    expect(new Set(items).size).toBe(names.length)
  })
  fc.assert(property, { seed: 1 })
})
