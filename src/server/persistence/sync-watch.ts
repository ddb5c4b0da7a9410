/** Whether the writes up to some moment have been synced to the log. */
export interface SyncWatch {
  isSynced(): boolean
  /** Calls `done` once they are, or the log is switched off. Gives the function that cancels the wait. */
  wait(done: () => void): () => void
}

/** Follows how far the log is synced, for those who wait for an fsync but do not ask for one. */
export class SyncWatches {
  /** Grows with every write. */
  mark = 0
  private readonly waits = new Set<{ mark: number; done(): void }>()

  constructor(private readonly syncedMark: () => number) {}

  watch(): SyncWatch {
    const { mark } = this
    return {
      isSynced: () => this.syncedMark() >= mark,
      wait: (done) => {
        const wait = { mark, done }
        this.waits.add(wait)
        return () => void this.waits.delete(wait)
      },
    }
  }

  /** Ends the waits for writes up to `mark`. */
  settle(mark = this.syncedMark()): void {
    for (const wait of this.waits) if (wait.mark <= mark && this.waits.delete(wait)) wait.done()
  }
}
