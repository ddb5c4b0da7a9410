import { ReplyError } from '../resp/reply.js'

/** What waits in a `Buffer` cannot end the process as a full heap does, so a byte of it counts for this much. */
export const OFF_HEAP_WEIGHT = 0.5
/** So little is granted without a look at the real heap. */
const SMALL_HOLDING_BYTES = 16 * 1024

export const noRoom = (what: string) => new ReplyError(`OOM no room in memory for ${what}`)

/** The owner of an account: a client, the slow log, the replication backlog. */
export interface Holder {
  /** Brings its account up to date, and packs what it can. */
  measure?(): void
  /** Gives up some or all of what it holds. It may be called in the middle of another client's command. */
  shed(): void
}

export interface BudgetBounds {
  /** What all accounts together may hold now. */
  size(): number
  /** Whether the real heap, which others use too, has room for this much more. */
  heapTakes(bytes: number): boolean
}

/** Something to charge memory to. */
export interface Charges {
  /** Counts the bytes, or throws `OOM`. */
  take(bytes: number): void
  release(bytes: number): void
}

/** What one holder has of the budget. */
export class Account implements Charges {
  bytes = 0
  private isClosed = false

  constructor(
    private readonly budget: Budget,
    readonly holder: Holder,
  ) {}

  /** Whether it may have this much more on the heap, once any larger holder in the way has been shed. */
  admits(bytes: number): boolean {
    const total = this.bytes + bytes
    if (this.isClosed || (total > SMALL_HOLDING_BYTES && !this.budget.bounds.heapTakes(total))) return false
    return this.budget.makeRoom(bytes, this)
  }

  require(bytes: number): void {
    if (!this.admits(bytes)) throw noRoom('more of what this client keeps on the server')
  }

  take(bytes: number): void {
    this.require(bytes)
    this.add(bytes)
  }

  /** Counts what cannot be refused. */
  add(bytes: number): void {
    if (this.isClosed) return
    this.bytes += bytes
    this.budget.held += bytes
  }

  release(bytes: number): void {
    this.add(-bytes)
  }

  /** Gives back all that it has, and takes no more. */
  close(): void {
    this.release(this.bytes)
    this.isClosed = true
    this.budget.accounts.delete(this)
  }
}

/** All that clients make the engine hold beside its data. When it runs out, the largest holder gives way. */
export class Budget {
  held = 0
  readonly accounts = new Set<Account>()

  constructor(readonly bounds: BudgetBounds) {}

  get room(): number {
    return this.bounds.size() - this.held
  }

  open(holder: Holder): Account {
    const account = new Account(this, holder)
    this.accounts.add(account)
    return account
  }

  /** Sheds holders until `bytes` more fit. Gives `false` if the one who asks would be the largest. */
  makeRoom(bytes: number, asker?: Account): boolean {
    if (bytes <= this.room) return true
    for (const { holder } of this.accounts) holder.measure?.()
    while (bytes > this.room) {
      const largest = this.largest()
      if (largest === undefined || largest.bytes <= bytes + (asker?.bytes ?? 0)) return false
      const before = this.held
      largest.holder.shed()
      if (this.held >= before) return false
    }
    return true
  }

  private largest(): Account | undefined {
    let largest: Account | undefined
    for (const account of this.accounts) if (account.bytes > (largest?.bytes ?? 0)) largest = account
    return largest
  }
}
