import * as timers from 'node:timers'

const realSetImmediate = timers.setImmediate

/**
 * The end of the event loop's turn, when every socket that was ready has been read. Each HTTP request arrives in a
 * callback of its own and `process.nextTick` runs between two of them, so only here can their calls be sent together.
 */
export class Turn {
  private callbacks: (() => void)[] = []

  get hasCallbacks(): boolean {
    return this.callbacks.length > 0
  }

  /** A callback that another one adds runs in the same turn. */
  atEnd(callback: () => void): void {
    if (this.callbacks.push(callback) > 1) return
    // Under fake timers a command must need no time: a fake turn never ends, and fake time would race a real one.
    if (globalThis.setImmediate === realSetImmediate) realSetImmediate(this.end)
    else process.nextTick(this.end)
  }

  private readonly end = (): void => {
    for (const callback of this.callbacks) callback()
    this.callbacks = []
  }
}
