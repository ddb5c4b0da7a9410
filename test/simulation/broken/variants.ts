import { expect, onTestFinished, test } from 'vitest'
import { defineScript } from '../../../src/client/script.js'
import { simulate } from '../fleet/simulate.js'

const MOST_SEEDS = 100

export function rewrite(script, from, to) {
  const original = { ...script }
  onTestFinished(() => void Object.assign(script, original))
  expect(script.source).toContain(from)
  Object.assign(script, defineScript(script.source.replace(from, to), script.decode))
}

/** Replaces a method or a getter. A spy would keep each of its many calls. */
export function override({ prototype }, name, replacement) {
  const original = Object.getOwnPropertyDescriptor(prototype, name)
  onTestFinished(() => void Object.defineProperty(prototype, name, original))
  Object.defineProperty(prototype, name, { [original.get ? 'get' : 'value']: replacement })
}

/**
 * Tests that each variant's checker catches its fault. The search keeps to `pattern`, and starts at a seed that has found
 * the fault before. Both only save time.
 */
export function testVariants(variants) {
  test.for(variants)('$checker catches $fault', { timeout: 120_000 }, async (variant) => {
    const { checker, pattern, firstSeed } = variant
    variant.apply()
    let caught
    for (let seed = firstSeed; seed < firstSeed + MOST_SEEDS && caught === undefined; seed++) {
      const { violations } = await simulate(seed, [pattern])
      caught = violations.find((violation) => violation.startsWith(checker))
    }
    expect(caught).toBeDefined()
  })
}
