import type { Duplex } from 'node:stream'
import { type CommandMatch, compileMatch, type LoggedCommand } from './commands.js'
import { FaultScope } from './fault-scope.js'
import { Link } from './link.js'

/** Puts a stream to a server behind faults, and gives the client's end. */
export type Route = (server: Duplex) => Link

/** All connections of one test: their faults, and the log of what they carried. */
export class Network {
  readonly faults = new FaultScope()
  private log: LoggedCommand[] = []
  private opened = 0

  /** Connections on this route are logged as `from`, and suffer the faults of `scopes` and of the network. */
  route(from: string, scopes: readonly FaultScope[] = []): Route {
    const record = (command: LoggedCommand) => this.log.push(command)
    return (server) => new Link(server, { id: ++this.opened, from, scopes: [...scopes, this.faults], record })
  }

  commands(match?: CommandMatch): LoggedCommand[] {
    return this.log.filter(compileMatch(match))
  }

  clearCommands(): void {
    this.log = []
  }
}
