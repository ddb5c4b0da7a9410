import { readFileSync } from 'node:fs'
import { expect } from 'vitest'
import { decisionOf } from '../../../src/patterns/limiter/decision.js'
import { Operation } from '../../../src/patterns/limiter/operation.js'
import { resolveRules } from '../../../src/patterns/limiter/rule.js'
import { contract } from '../../support/contract.js'
import { scriptAt } from './script-at.js'
import { passes, setServerTime } from './takes.js'

// What the script of 0.1.0 stored on Redis 7.0. If a test here fails, the code is wrong: never make the fixture anew.
const { writtenAt, keys } = JSON.parse(readFileSync(new URL('./format-1.json', import.meta.url), 'utf8'))
const AN_HOUR_LATER = Date.parse(writtenAt) + 3_600_000

async function open(world, rules, hex) {
  setServerTime(world, AN_HOUR_LATER)
  await world.redis.set(`${world.prefix}limit:plan:ada`, Buffer.from(hex, 'hex'))
  return (await world.connect()).limiter('plan', rules)
}

for (const { history, rules, hex, remaining } of keys) {
  contract(`${history}: ${remaining} more pass`, { virtual: true }, async (world) => {
    expect(await passes(await open(world, rules, hex), 'ada', 20)).toBe(remaining)
  })

  contract(`${history}: the script reads ${remaining} as left`, { only: ['redis'] }, async (world) => {
    const key = `${world.prefix}stored`
    await world.redis.set(key, Buffer.from(hex, 'hex'))
    const peek = new Operation('peek', resolveRules('plan', rules), 1)
    expect(decisionOf(peek, await scriptAt(world, key)(AN_HOUR_LATER * 1000, peek), false).remaining).toBe(
      remaining,
    )
  })
}

for (const { history, hex } of keys.slice(0, 2)) {
  contract(`${history}: a calendar month starts from that count`, { virtual: true }, async (world) => {
    expect(await passes(await open(world, { limit: 100, calendar: 'month' }, hex), 'ada', 20)).toBe(10)
  })
}

// 0.1.0 numbered a key's charges from 1.
contract('a waiter that gives up takes back no charge of 0.1.0', { virtual: true }, async (world) => {
  const { rules, hex } = keys.find(({ history }) => history.startsWith('a leaky bucket'))
  const limiter = await open(world, rules, hex)
  const controller = new AbortController()
  const waiting = limiter.wait('ada', { signal: controller.signal })
  await world.sleep(10)
  controller.abort('enough')
  await expect(waiting).rejects.toBe('enough')
  await world.sleep('1s')
  expect(await limiter.take('ada')).toMatchObject({ allowed: false, retryAfterMs: 23 * 3_600_000 - 1010 })
})
