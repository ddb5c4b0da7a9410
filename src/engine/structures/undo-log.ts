type Step = () => void

/**
 * Records how to take back all that changes from `begin` on, so that a script which is stopped leaves nothing.
 * Each part saves what it is about to overwrite, so the cost follows the size of the change and not that of the data.
 */
export class UndoLog {
  isRecording = false
  private readonly undoSteps: Step[] = []
  private readonly endSteps: Step[] = []
  private deferred: Step[] = []

  begin(): void {
    this.isRecording = true
  }

  /** The steps run from the last to the first, after those of `onEnd`. */
  onRollBack(step: Step): void {
    this.undoSteps.push(step)
  }

  /** For a part to stop saving, whichever way the recording ends. */
  onEnd(step: Step): void {
    this.endSteps.push(step)
  }

  /** For what cannot be taken back, such as a message: it waits for `commit`, or runs now if nothing is recorded. */
  whenCommitted(action: Step): void {
    if (this.isRecording) this.deferred.push(action)
    else action()
  }

  commit(): void {
    this.end()
    // Not by setting the length, which frees the storage that the next script needs.
    while (this.undoSteps.pop());
    if (this.deferred.length > 0) for (const action of this.deferred.splice(0)) action()
  }

  rollBack(): void {
    this.end()
    for (let step; (step = this.undoSteps.pop());) step()
    this.deferred = []
  }

  private end(): void {
    this.isRecording = false
    for (let step; (step = this.endSteps.pop());) step()
  }
}

export interface Undoable {
  /** Sees to it that a rollback of `undo` brings back the present state. Called at most once in a recording. */
  checkpoint(undo: UndoLog): void
}

/** What to put back in place of a container: a copy of a compact one, and a large one itself, which undoes its changes. */
export function preserved<T extends unknown[] | Undoable | undefined>(container: T, undo: UndoLog): T {
  if (Array.isArray(container)) return container.slice() as T
  container?.checkpoint(undo)
  return container
}
