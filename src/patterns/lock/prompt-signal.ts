/**
 * An abort controller whose signal calls `check` before it answers. A process that was paused runs the user's code
 * before its timers, and the signal must not claim meanwhile that all is well.
 */
export function promptController(check: () => void): AbortController {
  const controller = new AbortController()
  const { signal } = controller
  const checked = (property: keyof AbortSignal): PropertyDescriptor => ({
    get(): unknown {
      check()
      return Reflect.get(AbortSignal.prototype, property, signal)
    },
  })
  Object.defineProperties(signal, {
    aborted: checked('aborted'),
    reason: checked('reason'),
    throwIfAborted: checked('throwIfAborted'),
  })
  return controller
}
