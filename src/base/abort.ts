// An EventTarget searches all its listeners to add or remove one, and warns past ten. Thousands of callers may share
// a signal, so each signal gets one listener, and the callbacks are kept here.
const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>()

function callbacksOf(signal: AbortSignal): Set<() => void> {
  let callbacks = callbacksBySignal.get(signal)
  if (callbacks === undefined) callbacksBySignal.set(signal, (callbacks = new Set()))
  return callbacks
}

function notify(this: AbortSignal): void {
  for (const callback of callbacksOf(this)) callback()
}

/** Calls back when the signal aborts, unless `offAbort` came first. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): void {
  if (signal && callbacksOf(signal).add(callback).size === 1) signal.addEventListener('abort', notify)
}

export function offAbort(signal: AbortSignal | undefined, callback: () => void): void {
  if (signal === undefined) return
  const callbacks = callbacksOf(signal)
  if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', notify)
}

/** Settles as the promise does, or rejects with the signal's reason as soon as it aborts. */
export function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason as Error)
    if (signal.aborted) abort()
    onAbort(signal, abort)
    promise.finally(() => offAbort(signal, abort)).then(resolve, reject)
  })
}
