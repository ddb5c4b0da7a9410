import type { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import { noRoom } from '../keyspace/budget.js'
import { redisLibrary } from '../lua/redis/library.js'
import { LuaTable } from '../lua/runtime/table.js'
import type { Invocation } from '../lua/scripts.js'
import { type Reply, ReplyError } from '../resp/reply.js'
import { FunctionState } from './function-state.js'
import type { Libraries, RegisteredFunction } from './libraries.js'
import { readMetadata } from './metadata.js'

const LOAD_TIME_LIMIT_MS = 500

interface LoadOptions {
  readonly replaces?: boolean
  /** A server took the library before, so it must load, however slow this machine is. */
  readonly isAccepted: boolean
}

/** Loads libraries and calls their functions. The libraries themselves are data, and lie in the keyspace. */
export class Functions {
  private state: FunctionState | undefined

  constructor(private readonly engine: Engine) {
    engine.info.add('memory', () => {
      const { functionCount, size, bytes } = engine.keyspace.libraries
      return { number_of_functions: functionCount, number_of_libraries: size, used_memory_functions: bytes }
    })
  }

  /** Adds a library to `libraries` and gives its name, or throws a `ReplyError` and changes nothing. */
  load(code: string, libraries: Libraries, { replaces = false, isAccepted }: LoadOptions): string {
    this.engine.scripts.requireIdle()
    const { name, source } = readMetadata(code)
    if (!replaces && libraries.has(name)) throw new ReplyError(`ERR Library '${name}' already exists`)
    const { functions, bytes } = this.lua().load(source, isAccepted ? 0 : LOAD_TIME_LIMIT_MS)
    if (functions.length === 0) throw new ReplyError('ERR No functions registered')
    if (!isAccepted) this.engine.memory.requireRoomToStore(bytes)
    libraries.put([{ name, code, functions, bytes }])
    return name
  }

  call(context: ServerContext, { name, flags, callback }: RegisteredFunction, invocation: Invocation): Reply {
    // A library's variables outlast the call and cannot be weighed, and a short call never looks at the heap.
    if (this.engine.memory.isHeapFull && !context.isReplaying) throw noRoom('a function to run')
    const main = () => callback(LuaTable.list(invocation.keys), LuaTable.list(invocation.args))
    return this.engine.scripts.execute(context, this.lua().interpreter, { name, flags, main }, invocation)
  }

  private lua(): FunctionState {
    return (this.state ??= new FunctionState(redisLibrary(this.engine, () => this.engine.scripts.running!)))
  }
}
