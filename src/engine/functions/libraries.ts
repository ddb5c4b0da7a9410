import type { ScriptFlags } from '../lua/redis/shebang.js'
import type { LuaFunction } from '../lua/runtime/values.js'
import { ReplyError } from '../resp/reply.js'

export interface RegisteredFunction {
  readonly name: string
  readonly description: string | undefined
  readonly flags: ScriptFlags
  readonly callback: LuaFunction
}

export interface Library {
  readonly name: string
  /** As it was sent, with its first line. */
  readonly code: string
  readonly functions: readonly RegisteredFunction[]
  /** An estimate of what it takes of the heap. */
  readonly bytes: number
}

/** A set of libraries. As in Redis, letter case counts in a library's name and not in a function's. */
export class Libraries {
  bytes = 0
  functionCount = 0
  private readonly byName = new Map<string, Library>()
  private readonly byFunction = new Map<string, { library: Library; registered: RegisteredFunction }>()

  get size(): number {
    return this.byName.size
  }

  all(): Library[] {
    return [...this.byName.values()]
  }

  has(name: string): boolean {
    return this.byName.has(name)
  }

  findFunction(name: string): RegisteredFunction | undefined {
    return this.byFunction.get(name.toLowerCase())?.registered
  }

  /** Adds the libraries, in place of those with their names. If a function's name is taken, it throws and adds none. */
  put(libraries: readonly Library[]): void {
    const replaced = new Set(libraries.map(({ name }) => name))
    for (const { name } of libraries.flatMap(({ functions }) => functions)) {
      const owner = this.byFunction.get(name.toLowerCase())?.library
      if (owner && !replaced.has(owner.name)) throw new ReplyError(`ERR Function ${name} already exists`)
    }
    for (const name of replaced) this.delete(name)
    for (const library of libraries) {
      this.byName.set(library.name, library)
      for (const registered of library.functions)
        this.byFunction.set(registered.name.toLowerCase(), { library, registered })
      this.bytes += library.bytes
      this.functionCount += library.functions.length
    }
  }

  delete(name: string): boolean {
    const library = this.byName.get(name)
    if (library === undefined) return false
    for (const each of library.functions) this.byFunction.delete(each.name.toLowerCase())
    this.bytes -= library.bytes
    this.functionCount -= library.functions.length
    return this.byName.delete(name)
  }

  clear(): void {
    for (const name of this.byName.keys()) this.delete(name)
  }
}
