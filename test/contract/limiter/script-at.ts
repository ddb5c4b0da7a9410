import { applyOperations, readingsOf } from '../../../src/patterns/limiter/script.js'

/**
 * The real script with its clock handed in, in microseconds, since Redis's own cannot be set. Expiry would still follow
 * the real clock, so keys are made to last.
 */
export function scriptAt(world, key) {
  const source = applyOperations.source
    .replace("call('TIME')", '{ 0, table.remove(ARGV) }')
    .replace("string.format('%d', ttl)", '3600000')
    .replace(/'PX', string\.format.*/, "'PX', 3600000)")
  const loading = world.redis.script('LOAD', source)
  return async (time, operation) => {
    const reply = await world.redis.evalsha(
      await loading,
      1,
      key,
      operation.encode({ now: () => time / 1000 }),
      time,
    )
    return readingsOf(operation, applyOperations.decode(reply)[0])
  }
}
