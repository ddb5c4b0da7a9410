import { AsyncLocalStorage } from 'node:async_hooks'

/** One piece of the user's code that Holdfast is running: work under a lock, a loader, a write. */
export interface Frame {
  /** The instance that runs it. */
  readonly runner: object
  /** What it is about, for the pattern that made it to recognise. */
  readonly subject: object
  /** Tasks that the code started may outlive it. The frame then no longer speaks for them. */
  isRunning: boolean
}

const storage = new AsyncLocalStorage<readonly Frame[]>()
let runningFrames = 0

/** The running frames that the calling code is in, innermost first. */
export function callChain(): Frame[] {
  return storage.getStore()?.filter((frame) => frame.isRunning) ?? []
}

/** Runs the user's code in a new frame, inside the `outer` ones. */
export async function runInFrame<T>(
  runner: object,
  subject: object,
  work: () => T | PromiseLike<T>,
  outer: readonly Frame[] = callChain(),
): Promise<T> {
  const frame = { runner, subject, isRunning: true }
  runningFrames++
  try {
    return await storage.run([frame, ...outer], work)
  } finally {
    frame.isRunning = false
    // On Node 20 an enabled storage slows every promise in the process.
    if (--runningFrames === 0) storage.disable()
  }
}
