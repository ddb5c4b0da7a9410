// An async stack trace names the functions that await the running one. The work of a frame is awaited by a function with
// a name of its own, so a call can tell whether that work is waiting for it. Where the trace breaks off, or a runtime has
// none, the answer is no.
import { randomUUID } from 'node:crypto'

export type OnEnd = (failure?: { readonly error: unknown }) => void
export type Marker = <T>(work: () => T | PromiseLike<T>, onEnd: OnEnd) => Promise<T>

// Unlike those of any other copy of this library in the process.
const NAME_PREFIX = `holdfastWork_${randomUUID().slice(0, 8)}_`
const MOST_SPARE_MARKERS = 1024
const spare: Marker[] = []
let markersMade = 0

function makeMarker(name: string): Marker {
  // Bun's traces show only the name that a function has in its source.
  if (process.versions.bun) {
    // eslint-disable-next-line @typescript-eslint/no-implied-eval, @typescript-eslint/no-unsafe-call
    return Function(
      `return async function ${name}(work, onEnd) {
        let failure
        try { return await work() } catch (error) { failure = { error }; throw error } finally { onEnd(failure) }
      }`,
    )() as Marker
  }
  const marker: Marker = async (work, onEnd) => {
    let failure
    try {
      return await work()
    } catch (error) {
      failure = { error }
      throw error
    } finally {
      onEnd(failure)
    }
  }
  return Object.defineProperty(marker, 'name', { value: name })
}

/** A function that awaits work, under a name that no other has until it is given back. */
export function takeMarker(): Marker {
  return spare.pop() ?? makeMarker(NAME_PREFIX + ++markersMade)
}

export function giveBackMarker(marker: Marker): void {
  if (spare.length < MOST_SPARE_MARKERS) spare.push(marker)
}

/** The names of the functions that await the caller, at any depth. */
export async function awaitingFunctions(): Promise<Set<unknown>> {
  // A promise that is returned through async functions and thenables is linked up only as the microtasks run.
  await Promise.resolve()
  await new Promise((resolve) => process.nextTick(resolve))

  const names = new Set<unknown>()
  // eslint-disable-next-line @typescript-eslint/unbound-method
  const { stackTraceLimit, prepareStackTrace } = Error
  // Unlike an assignment, this does not throw where the built-ins are frozen.
  Reflect.set(Error, 'stackTraceLimit', Infinity)
  Reflect.set(Error, 'prepareStackTrace', (_: Error, sites: NodeJS.CallSite[]) => {
    for (const site of sites) names.add(site.getFunctionName())
  })
  void new Error().stack
  Reflect.set(Error, 'prepareStackTrace', prepareStackTrace)
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit)
  return names
}
