import { badArgument } from '../base/arguments.js'
import type { Clock } from '../base/clock.js'
import { HoldfastError } from '../base/errors.js'
import type { Random } from '../base/random.js'
import type { Log } from '../engine/engine.js'
import { messageOf } from './config/directive.js'
import { expandIncludes } from './config/file.js'
import { directivesOf, type DirectiveValue } from './config/object.js'
import type { Network } from './network/network.js'
import { Server } from './server.js'
import type { Service } from './service.js'
import { dataServices } from './services.js'

/**
 * Redis's directives, spelled as in redis.conf, and the engine's surroundings.
 *
 * @example { maxmemory: '64mb', 'maxmemory-policy': 'allkeys-lru', requirepass: 'secret' }
 */
export interface EngineConfig {
  /** The folder for persistence. Default: none, and no file is written. */
  dir?: string
  /** Default: the system's time, which fake timers replace. */
  clock?: Clock
  /** Default: unseeded. */
  random?: Random
  /** What `listen()` and links to other nodes use. Default: TCP. */
  network?: Network
  /** Gets the lines that a server would log, from `loglevel` up. Default: none are kept. */
  log?: Log
  [directive: string]: DirectiveValue | Clock | Random | Network | Log | undefined
}

/** A running server inside this process, with no port yet. */
export async function startServer(
  config: EngineConfig = {},
  services: readonly Service[] = dataServices,
): Promise<Server> {
  if (typeof config !== 'object' || config === null || Array.isArray(config)) {
    throw badArgument('config', "an object of Redis's directives", config)
  }
  const { clock, random, network, log, ...directives } = config
  let server: Server
  try {
    server = new Server({
      services,
      defaults: directivesOf({ bind: '127.0.0.1' }),
      directives: expandIncludes(directivesOf(directives)),
      clock,
      random,
      network,
      log,
    })
  } catch (error) {
    throw error instanceof HoldfastError ? new HoldfastError('BAD_ARGUMENT', messageOf(error)) : error
  }
  await server.start()
  return server
}
