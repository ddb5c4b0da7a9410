import { all, countReentry, settle } from './calls.js'
import { errorValue, failAt, NATIVE, stack } from './stack.js'
import { type LuaFunction, PendingCall, type Results, type Steps, type Value } from './values.js'

// A script that can reach `coroutine` is compiled to generators, which hand each call to the loop below.
// Lua 5.1 cannot yield across pcall, a metamethod or an iterator, so the rest of the runtime needs no such form.

/** `coroutine.yield`. It only runs if no coroutine's loop was there to intercept the call. */
export const suspend: LuaFunction = () => failAt(NATIVE, 'attempt to yield across metamethod/C-call boundary')

interface Frame {
  readonly steps: Steps
  /** The depth of the stack while this frame runs. */
  readonly depth: number
}

/** Runs until no frame is left. If `canSuspend`, it stops at a call of `suspend` and gives that call. */
function drive(frames: Frame[], base: number, input: Results | PendingCall, canSuspend: boolean) {
  for (;;) {
    if (input instanceof PendingCall) {
      const { callee, args, site }: PendingCall = input
      stack.sites[stack.depth] = site
      if (callee === suspend && canSuspend) return input
      if (callee.steps) frames.push({ steps: callee.steps(...args), depth: stack.depth + 1 })
      input = callee.steps ? undefined : settle(callee(...args))
      // A new frame counts itself as it starts.
      if (!callee.steps) stack.depth = frames.at(-1)?.depth ?? base
    } else stack.depth = frames.at(-1)?.depth ?? base

    const frame = frames.at(-1)
    if (frame === undefined) return input
    const step = frame.steps.next(input)
    input = step.value
    if (step.done) {
      frames.pop()
      // A tail call is made from just above the caller, however many came before it.
      stack.depth = (frames.at(-1)?.depth ?? base) + 1
    }
  }
}

/** Makes a Lua function of a compiled generator. */
export function suspendable(steps: (...args: Value[]) => Steps): LuaFunction {
  const whole: LuaFunction = (...args) =>
    drive([], stack.depth, new PendingCall(whole, args, stack.sites[stack.depth] ?? NATIVE), false)
  whole.steps = steps
  return whole
}

export class Coroutine {
  static running: Coroutine | undefined
  status: 'suspended' | 'running' | 'normal' | 'dead' = 'suspended'
  private readonly frames: Frame[] = []
  private readonly sites = [NATIVE]

  constructor(private unstarted: LuaFunction | undefined) {}

  /** Gives true and what was yielded or returned, or false and the error. */
  resume(args: readonly Value[]): [boolean, ...Value[]] {
    if (this.status !== 'suspended') return [false, `cannot resume ${this.status} coroutine`]
    const { depth, sites, reentries } = stack
    const resumer = Coroutine.running
    const input = this.unstarted ? new PendingCall(this.unstarted, args, NATIVE) : args
    try {
      countReentry(NATIVE)
      if (resumer) resumer.status = 'normal'
      this.unstarted = undefined
      this.status = 'running'
      Coroutine.running = this
      stack.sites = this.sites
      stack.depth = 0
      const outcome = drive(this.frames, 0, input, true)
      this.status = outcome instanceof PendingCall ? 'suspended' : 'dead'
      return [true, ...(outcome instanceof PendingCall ? outcome.args : all(outcome))]
    } catch (thrown) {
      this.status = 'dead'
      return [false, errorValue(thrown)]
    } finally {
      if (resumer) resumer.status = 'running'
      Coroutine.running = resumer
      stack.depth = depth
      stack.sites = sites
      stack.reentries = reentries
    }
  }
}
