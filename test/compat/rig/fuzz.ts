import type { Command, CommandLike } from './commands.js'
import { spell, toCommand } from './commands.js'
import { Generator } from './generator.js'

export interface FuzzOptions {
  /** Each makes one command, or `{ steps }`: several that belong together and are never spoiled. */
  commands: ((g: Generator) => CommandLike | { steps: CommandLike[] })[]
  /** Commands that start each sequence, on empty servers. */
  setup?: (g: Generator) => CommandLike[]
  /** Commands that end each sequence, to compare what is stored. */
  inspect?: CommandLike[]
  /** Default: 10. `FUZZ_SEEDS=500` overrides it, and `FUZZ_SEED=7` runs one. */
  seeds?: number
  /** Commands in a sequence. Default: 200. */
  length?: number
  /** The share of commands that get a mistake. Default: 0.1. */
  spoil?: number
  /** The classes of keyspace notifications that must be the same too, such as `'An'`. Default: none. */
  notifications?: string
  /** Whether to check, now and then, what a command does to a WATCH. Default: `false`. */
  watch?: boolean
  /** Whether a spoiled command may be sent: one that would block or never end may not. */
  allow?: (args: string[]) => boolean
}

/** A run of commands from empty servers. Gives the first difference, if there is one. */
export type Trial = (commands: Command[]) => Promise<{ at: number; report: string } | undefined>

export function seedsOf({ seeds = 10 }: FuzzOptions) {
  if (process.env.FUZZ_SEED) return [Number(process.env.FUZZ_SEED)]
  return Array.from({ length: Number(process.env.FUZZ_SEEDS ?? seeds) }, (_, seed) => seed)
}

/** The sequence for a seed, as groups of commands that stay or go together. */
export function generate(seed, options: FuzzOptions): Command[][] {
  const { commands, setup = () => [], inspect = [], length = 200, spoil = 0.1, allow = () => true } = options
  const { watch } = options
  const g = new Generator(seed)
  const next = () => {
    const made = g.pick(...commands)(g)
    if (made.steps) return made.steps.map(toCommand)
    const command = toCommand(made)
    const args = g.chance(spoil) ? g.spoil(command.args) : command.args
    const chosen = allow(args) ? { ...command, args } : command
    // An empty transaction shows whether the command counted as a change to the key.
    return watch && g.chance(0.3) ? [['WATCH', g.key()], chosen, 'MULTI', 'EXEC'].map(toCommand) : [chosen]
  }
  const alone = (command) => [toCommand(command)]
  return [...setup(g).map(alone), ...Array.from({ length }, next), ...inspect.map(alone)]
}

/** Drops ever smaller runs of groups while a difference remains. */
async function shrink(groups: Command[][], trial: Trial) {
  for (let size = Math.ceil(groups.length / 2); size >= 1; size = Math.floor(size / 2)) {
    for (let end = groups.length; end > 0; end -= size) {
      const start = Math.max(0, end - size)
      const shorter = groups.toSpliced(start, end - start)
      if (await trial(shorter.flat())) groups = shorter
    }
  }
  return groups.flat()
}

export async function fuzz(options: FuzzOptions, protocol: number, trial: Trial) {
  for (const seed of seedsOf(options)) {
    const groups = generate(`${seed}/${protocol}`, options)
    const found = await trial(groups.flat())
    if (found === undefined) continue
    const shortest = await shrink(groups, trial)
    const again = await trial(shortest)
    const [commands, { at, report }] = again ? [shortest, again] : [groups.flat(), found]
    const reproduction = commands.slice(0, at + 1).map(spell)
    throw new Error(
      `The engine differs from Redis with FUZZ_SEED=${seed} in RESP${protocol}:\n` +
        `await rig.same(\n  ${reproduction.join(',\n  ')},\n)\n${report}`,
    )
  }
}
