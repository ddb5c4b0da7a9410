import type { Cluster, Redis } from 'ioredis'
import { type Random, seededRandom } from '../base/random.js'
import type { Instance } from '../client/instance.js'
import type { CommandMatch, LoggedCommand } from './commands.js'
import { FaultScope } from './fault-scope.js'
import type { Faults } from './faults.js'
import type { Network, Route } from './network.js'
import { TestClock } from './test-clock.js'

/** What the kit adds to a client or an app instance. */
export interface TrafficControls {
  /** Faults for its connections alone. */
  readonly faults: Faults
  /** The commands that it sent, oldest first. */
  commands(match?: CommandMatch): LoggedCommand[]
}

/** What the kit adds to an app instance, which stands for one process of an app. */
export interface ProcessControls extends TrafficControls {
  readonly clock: TestClock
  /** Stops its timers and its traffic, as SIGSTOP or a long garbage collection would. Time goes on. */
  pause(): void
  resume(): void
  /** Ends it without a goodbye: its connections are reset, and it renews and releases nothing. */
  kill(): void
}

/** What an app instance is made from. */
export interface Surroundings {
  readonly clock: TestClock
  readonly random: Random
  /** A route of this instance, which also suffers the faults of `scopes`. */
  readonly route: (...scopes: FaultScope[]) => Route
}

/** The app instances and clients of one test. */
export class Participants {
  private readonly endings: (() => Promise<void> | void)[] = []
  private apps = 0
  private clients = 0

  constructor(
    private readonly network: Network,
    private readonly seed: number | string,
  ) {}

  addClient<C extends Redis | Cluster>(
    create: (route: Route) => C,
    scopes: FaultScope[] = [],
  ): C & TrafficControls {
    const name = `client-${++this.clients}`
    const faults = new FaultScope()
    const client = this.adopt(create(this.network.route(name, [faults, ...scopes])))
    return Object.assign(client, this.trafficControls(name, faults))
  }

  addApp<A extends Instance>(create: (surroundings: Surroundings) => A): A & ProcessControls {
    const name = `app-${++this.apps}`
    const faults = new FaultScope()
    // Apart from `faults`, so that healing the network wakes no process.
    const stopped = new FaultScope()
    const clock = new TestClock()
    let killed = false
    const app = create({
      clock,
      random: seededRandom(`${this.seed}/${name}`),
      route: (...scopes) => this.network.route(name, [stopped, faults, ...scopes]),
    })

    this.endings.push(async () => {
      await app.close({ timeout: 0 })
      // What was waiting for a timer goes on to its end, even in an instance that was paused or killed.
      clock.resume()
    })
    return Object.assign(app, this.trafficControls(name, faults), {
      clock,
      pause() {
        clock.pause()
        stopped.freeze()
      },
      resume() {
        if (killed) return
        clock.resume()
        stopped.heal()
      },
      kill() {
        killed = true
        clock.pause()
        stopped.cut()
      },
    })
  }

  /** Ends them all, whatever faults stand, and without waiting for time to pass. */
  async close(): Promise<void> {
    await Promise.all(this.endings.splice(0).map(async (end) => end()))
    this.network.faults.cut()
    // Streams report their close a tick later, which clears ioredis's last timers.
    await new Promise((resolve) => process.nextTick(resolve))
  }

  /** Makes a client end with the test, and the duplicates that libraries such as BullMQ make of it. */
  private adopt<C extends Redis | Cluster>(client: C): C {
    // Faults are expected here. Commands still reject; this only stops ioredis from printing each reset.
    client.on('error', () => {})
    this.endings.push(() => client.disconnect())
    const duplicate = client.duplicate.bind(client) as (...args: unknown[]) => C
    return Object.assign(client, { duplicate: (...args: unknown[]) => this.adopt(duplicate(...args)) })
  }

  private trafficControls(name: string, faults: Faults): TrafficControls {
    return { faults, commands: (match) => this.network.commands(match).filter(({ from }) => from === name) }
  }
}
