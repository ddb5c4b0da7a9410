import { AsyncLocalStorage } from 'node:async_hooks'
import { giveBackMarker, takeMarker, type OnEnd } from './async-stack.js'

/** One piece of the user's code that Holdfast is running: work under a lock, a loader, a write. */
export interface Frame {
  /** The instance that runs it. */
  readonly runner: object
  /** What it is about, for the pattern that made it to recognise. */
  readonly subject: object
  /** While it runs, this is among the `awaitingFunctions` of every call that the code awaits. */
  readonly markerName: string
  /** Tasks that the code started may outlive it. The frame then no longer speaks for them. */
  isRunning: boolean
}

interface Chain {
  readonly frames: readonly Frame[]
  /** Frames that the code was started from, and was kept out of. */
  readonly hidden: readonly Frame[]
}

const NO_FRAMES: readonly Frame[] = []
const storage = new AsyncLocalStorage<Chain>()
let runningFrames = 0

const isRunning = (frame: Frame) => frame.isRunning

/**
 * The running frames that the calling code is in, innermost first. An async context leaks: a queue or a pool that was
 * started in a frame runs other callers' jobs in it. So this says only on whose behalf the code may be running.
 */
export function callChain(): readonly Frame[] {
  return storage.getStore()?.frames.filter(isRunning) ?? NO_FRAMES
}

/** The running frames that led to the calling code but do not speak for it, as a lock's does not for a shared loader. */
export function hiddenFrames(): readonly Frame[] {
  return storage.getStore()?.hidden.filter(isRunning) ?? NO_FRAMES
}

function extend(chain: Chain, frame: Frame, outer: readonly Frame[] | undefined): Chain {
  const callers = chain.frames.filter(isRunning)
  const keptOut = outer ? callers.filter((caller) => !outer.includes(caller)) : NO_FRAMES
  return { frames: [frame, ...(outer ?? callers)], hidden: [...keptOut, ...chain.hidden.filter(isRunning)] }
}

/** Runs the user's code in a new frame, inside the `outer` ones, which are a part of the call chain. Default: all of it. */
export function runInFrame<T>(
  runner: object,
  subject: object,
  work: () => T | PromiseLike<T>,
  outer?: readonly Frame[],
  onEnd?: OnEnd,
): Promise<T> {
  const marker = takeMarker()
  const frame = { runner, subject, markerName: marker.name, isRunning: true }
  const callers = storage.getStore()
  const chain = callers ? extend(callers, frame, outer) : { frames: [frame], hidden: NO_FRAMES }
  runningFrames++
  return marker(
    () => storage.run(chain, work),
    (failure) => {
      frame.isRunning = false
      giveBackMarker(marker)
      // On Node 20 an enabled storage slows every promise in the process.
      if (--runningFrames === 0) storage.disable()
      onEnd?.(failure)
    },
  )
}
