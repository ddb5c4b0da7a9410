import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf, gate, lockContract, singleLock } from './subjects.js'

lockContract(
  'forceRelease ends exactly the holder with that token, who is told within 2 s',
  async (world, subject) => {
    const [a, operator] = [await subject.connect(), await subject.connect()]
    const hold = await a.acquire('job', { ttl: '20s' })
    const next = operator.acquire('job')
    expect(await operator.forceRelease('job', { token: hold.token - 1000 })).toBe(false)
    expect(await operator.forceRelease('other', { token: hold.token })).toBe(false)
    // Each node of a RedLock has the token by the first renewal.
    if (subject.servers.length > 1) await world.sleep('1.1s')
    expect(await operator.forceRelease('job', { token: hold.token })).toBe(true)
    await world.until(() => hold.signal.aborted, { within: '2s' })
    expect(await operator.forceRelease('job', { token: hold.token })).toBe(false)
    expect([await hold.release(), await (await next).release()]).toEqual([false, true])
  },
)

contract('forceRelease leaves the other readers their lock', TIMED, async (world) => {
  const app = await singleLock(world).connect()
  const done = gate()
  const [forced, spared] = [1, 2].map(() => app.withReadLock('doc', () => done.opened))
  await world.sleep(1)
  const [{ token }] = (await app.inspect('doc')).holders
  expect(await app.forceRelease('doc', { token })).toBe(true)
  expect(await app.tryAcquire('doc')).toBeNull()
  done.open()
  expect(await Promise.all([failureOf(forced), spared])).toMatchObject([{ code: 'LOCK_LOST' }, undefined])
})

contract('forceRelease refuses bad arguments', TIMED, async (world) => {
  const { forceRelease } = await singleLock(world).connect()
  for (const args of [
    ['job'],
    ['job', {}],
    ['job', { token: '7' }],
    ['job', { token: 0 }],
    ['', { token: 7 }],
  ])
    expect(await failureOf(forceRelease(...args))).toMatchObject({ code: 'BAD_ARGUMENT' })
})
