import { type Arguments, badArgument } from '../runtime/arguments.js'
import { Coroutine, suspend } from '../runtime/coroutine.js'
import { LuaError, position } from '../runtime/stack.js'
import { asString, type LuaFunction, type Value } from '../runtime/values.js'

function create(...args: Arguments): Coroutine {
  const [body] = args
  return typeof body === 'function' && body.steps
    ? new Coroutine(body)
    : badArgument(0, 'Lua function expected')
}

function coroutineAt(args: Arguments, at: number): Coroutine {
  const value = args[at]
  return value instanceof Coroutine ? value : badArgument(at, 'coroutine expected')
}

function wrap(...args: Arguments): LuaFunction {
  const coroutine = create(...args)
  return (...inputs) => {
    const [hasSucceeded, ...results] = coroutine.resume(inputs)
    if (hasSucceeded) return results
    const message = asString(results[0])
    throw new LuaError(message === undefined ? results[0] : position(1) + message)
  }
}

export const coroutineLibrary: Record<string, Value> = {
  create,
  wrap,
  yield: suspend,
  resume: (...args) => coroutineAt(args, 0).resume(args.slice(1)),
  running: () => Coroutine.running,
  status: (...args) => coroutineAt(args, 0).status,
}
