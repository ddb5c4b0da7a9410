import { HoldfastError } from './errors.js'

/** Jest's fake timers replace `process.nextTick` by default, and ioredis then never connects. A fake carries its clock. */
export function requireRealTicks(): void {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is not called
  if (!('clock' in process.nextTick)) return
  const fault = 'Fake timers have replaced process.nextTick, so every call to Redis would hang'
  throw new HoldfastError('MISCONFIGURED', `${fault}. Write jest.useFakeTimers({ doNotFake: ['nextTick'] })`)
}
