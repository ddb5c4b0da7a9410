import { runInThisContext } from 'node:vm'
import Decimal from 'decimal.js'
import { transformSync } from 'esbuild'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { registerClasses } from '../../../src/patterns/cache/classes.js'
import { Codec } from '../../../src/patterns/cache/codec.js'

function roundTrip(value, types = {}) {
  const codec = new Codec(registerClasses(types))
  return codec.decode(Buffer.from(codec.encode(value)).toString())
}

test('whatever is stored comes back equal', () => {
  const anything = fc.anything({
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withNullPrototype: true,
    stringUnit: 'binary',
    key: fc.string().filter((key) => key !== '__proto__' && key !== 'constructor'),
  })
  fc.assert(
    fc.property(anything, (value) => void expect(roundTrip(value)).toStrictEqual(value)),
    { seed: 1, numRuns: 1000 },
  )
})

test.each([
  ['an empty Buffer', Buffer.alloc(0)],
  ['a lone surrogate beside a Date', ['\ud83d', new Date(0)]],
  ['a hole', Object.assign([], { 2: 'x' })],
  ['negative zero', { n: -0 }],
  ['a field named toJSON', { toJSON: 1 }],
  ['a field named __proto__', JSON.parse('{"__proto__":1}')],
  ['a URL', new URL('https://example.com/a?b')],
])('%s comes back equal', (_, value) => {
  expect(roundTrip(value)).toStrictEqual(value)
})

test('shared and circular references keep their shape', () => {
  const shared = {}
  const copy = roundTrip(Object.assign(shared, { self: shared, pair: [shared, shared] }))
  expect(copy.self).toBe(copy)
  expect(copy.pair[1]).toBe(copy)
})

test('a view is stored without the memory around it', () => {
  const memory = new TextEncoder().encode('secret public secret')
  const copy = roundTrip(memory.subarray(7, 13))
  expect(Buffer.from(copy.buffer).toString()).toBe('public')
})

class Rows extends Array {}
class Product {}

test.each([
  [{ a: [{ f() {} }] }, 'value.a[0].f is a function'],
  [{ p: new Product() }, 'value.p is a Product. Add to the options of connect: types: { Product }'],
  [
    { rows: Rows.of(1) },
    'value.rows is a Rows. Add to the options of connect: types: { Rows: { class: Rows,',
  ],
  [new (class Index extends Map {})(), 'value is a Index'],
  [new (class LocalDate extends Date {})(), 'value is a LocalDate'],
  [Object.assign([1], { count: 1 }), 'value is a kind of Array'],
  [Object.assign([], { 1: 'x', count: 1 }), 'value is a kind of Array'],
  [{ [Symbol('s')]: 1 }, 'value is a kind of Object'],
  [{ error: new Error('e') }, 'value.error is a kind of Error'],
])('what would come back changed is refused, with its path (%#)', (value, message) => {
  expect(() => roundTrip(value)).toThrow(message)
})

test('a registered Decimal comes back able to count', () => {
  const { price } = roundTrip({ price: new Decimal('0.1') }, { Decimal })
  expect(price).toStrictEqual(new Decimal('0.1'))
  expect(price.plus('0.2').toString()).toBe('0.3')
})

test('entities that refer to each other come back as one graph', () => {
  class Order {}
  const order = Object.assign(new Order(), { lines: [new Product()] })
  order.lines[0].order = order
  const copy = roundTrip(order, { Order, Product })
  expect(copy).toBeInstanceOf(Order)
  expect(copy.lines[0]).toBeInstanceOf(Product)
  expect(copy.lines[0].order).toBe(copy)
})

test('a class with hidden state needs encode and decode', () => {
  class Money {
    #cents
    constructor(cents) {
      this.#cents = cents
    }
    get cents() {
      return this.#cents
    }
  }
  expect(() => registerClasses({ Money })).toThrow('give it as { class, encode, decode }')
  expect(() => registerClasses({ Rows })).toThrow('give it as { class, encode, decode }')
  const codec = { class: Money, encode: (money) => money.cents, decode: (cents) => new Money(cents) }
  expect(roundTrip([new Money(0)], { Money: codec })[0].cents).toBe(0)
})

test.each([
  ['as written', {}],
  ['minified', { minify: true }],
  ['compiled for older engines', { target: 'es2020' }],
  ['compiled for older engines and minified', { target: 'es2020', minify: true }],
])('private state is found in a class %s', (_, options) => {
  const source = `
    class Money { #cents; unit = 'EUR'; constructor(cents) { this.#cents = cents } cents() { return this.#cents } }
    class Plain { unit = 'EUR'; constructor(fields) { Object.assign(this, fields) } has(set) { return set.has(this.unit) } }
    export default { Money, Plain, Mixed: ((Base) => class extends Base {})(Money) }`
  const { code } = transformSync(source, { ...options, format: 'iife', globalName: 'built' })
  const { Money, Plain, Mixed } = runInThisContext(`${code}; built.default`)
  expect(() => registerClasses({ Money })).toThrow('give it as { class, encode, decode }')
  expect(() => registerClasses({ Mixed })).toThrow('give it as { class, encode, decode }')
  expect(roundTrip(new Plain({ n: 1 }), { Plain })).toStrictEqual(new Plain({ n: 1 }))
})

test('a subclass of a registered class is not taken for it', () => {
  expect(() => roundTrip(new (class Book extends Product {})(), { Product })).toThrow('value is a Book')
})

test('an instance of a nameless class, such as a mixin, is refused in words that make sense', () => {
  for (const Base of [Object, Map, Array]) {
    const encode = () => new Codec([]).encode({ rows: new (class extends Base {})() })
    expect(encode).toThrow('value.rows is a kind of object with a nameless class')
  }
})
