import { getHeapStatistics } from 'node:v8'
import { lastingHeapBytes } from '../../heap.js'

// A script runs on the host's only thread and in the host's heap, so it has to stop itself. Compiled loops,
// calls and library functions burn fuel, and the limits are looked at whenever the tank is empty.

/** Ends the script. `pcall` does not catch it. */
export class ScriptStopped extends Error {}

export class ScriptTimedOut extends ScriptStopped {
  constructor(limitMs: number) {
    super(`Script killed after running for more than lua-time-limit (${limitMs} ms)`)
  }
}

const TANK = 256
const BYTES_PER_STEP = 64
const LONGEST_FREE_STRING = 1024
const LARGE_ALLOCATION_BYTES = 1 << 20
const SECONDS_BETWEEN_CHECKS = 0.001
const USABLE_HEAP_SHARE = 0.85
export const MAX_STRING_BYTES = 2 ** 29 - 24

export const budget = {
  fuel: TANK,
  isActive: false,
  limitMs: 0,
  startedAt: NaN,
  cpuStartedAt: NaN,
  checkedAt: NaN,
  leastExternalBytes: Infinity,
}

// Not the engine's clock: under fake timers that stands still, while a loop hangs the host all the same.
const realSeconds = () => process.uptime()

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1e6
}

/** Runs until `endBudget`. A limit of 0 is none. */
export function startBudget(limitMs: number): void {
  budget.fuel = TANK
  budget.isActive = true
  budget.limitMs = limitMs
  budget.startedAt = budget.cpuStartedAt = NaN
  budget.leastExternalBytes = Infinity
}

export function endBudget(): void {
  budget.isActive = false
}

export function refuel(): void {
  budget.fuel = TANK
  if (!budget.isActive) return
  const now = realSeconds()
  // Time counts from the first empty tank, so that a short script never reads the clock.
  if (Number.isNaN(budget.startedAt)) budget.startedAt = budget.checkedAt = now
  if (now - budget.checkedAt <= SECONDS_BETWEEN_CHECKS) return
  budget.checkedAt = now
  if (budget.limitMs > 0 && isOverdue(now)) throw new ScriptTimedOut(budget.limitMs)
  requireRoom(0)
}

// The real clock runs on while the process is paused, and the CPU time includes other threads: both must be up.
function isOverdue(now: number): boolean {
  const limit = budget.limitMs / 1000
  if (Number.isNaN(budget.cpuStartedAt)) budget.cpuStartedAt = cpuSeconds()
  return now - budget.startedAt > limit && cpuSeconds() - budget.cpuStartedAt > limit
}

export function spend(steps: number): void {
  if ((budget.fuel -= steps) < 0) refuel()
}

/**
 * Charges for reading all of a string, and gives it back. Every way to a string's content passes through here,
 * whether or not it reads that much: spending too much only has the clock read sooner.
 */
export function charged(text: string): string {
  if (text.length > LONGEST_FREE_STRING) spend((text.length / BYTES_PER_STEP) | 0)
  return text
}

/** To be called before making a string or an array whose size the script chose. */
export function reserve(bytes: number): void {
  if (bytes > MAX_STRING_BYTES) outOfMemory()
  if (bytes >= LARGE_ALLOCATION_BYTES) requireRoom(bytes)
  spend((bytes / BYTES_PER_STEP) | 0)
}

export function outOfMemory(): never {
  throw new ScriptStopped('Script killed: not enough memory')
}

export function requireRoom(bytes: number): void {
  const { used_heap_size: used, heap_size_limit: limit, external_memory: external } = getHeapStatistics()
  // Node keeps a long string that came from a Buffer outside the heap.
  budget.leastExternalBytes = Math.min(budget.leastExternalBytes, external)
  const usable = lastingHeapBytes(limit) * USABLE_HEAP_SHARE
  if (used + external - budget.leastExternalBytes + bytes > usable) outOfMemory()
}
