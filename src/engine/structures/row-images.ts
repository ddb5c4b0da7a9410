/** Up to here a linear search is quicker than making a `Set`. */
const MOST_SEARCHED = 8

/** How the owner of a `Dict` reads, removes and adds an entry, together with whatever it keeps beside the table. */
export interface RowOwner<Entry> {
  entryAt(row: number): Entry
  removeAt(row: number): void
  /** Undoes `removeAt`: the entry that is in the row goes to the end. */
  restoreAt(row: number, entry: Entry): void
}

/**
 * What the rows of a `Dict` held before they first changed. It restores rows and not only keys, since a SCAN or a
 * snapshot that is under way would miss an entry that came back in a later row.
 */
export class RowImages<Entry> {
  private readonly size: number
  private images: { row: number; entry: Entry }[] = []
  private lastRow = -1
  private rows: Set<number> | undefined = undefined

  constructor(
    private readonly dict: { readonly size: number },
    private readonly owner: RowOwner<Entry>,
  ) {
    this.size = dict.size
  }

  /** Comes before any change to the row. */
  keep(row: number): void {
    if (row === this.lastRow) return
    this.lastRow = row
    if (row >= this.size || this.has(row)) return
    const image = { row, entry: this.owner.entryAt(row) }
    // An empty array would grow by 16 slots, and most scripts change one row.
    if (this.images.length === 0) this.images = [image]
    else this.images.push(image)
    if (this.rows) this.rows.add(row)
    else if (this.images.length > MOST_SEARCHED) this.rows = new Set(this.images.map((each) => each.row))
  }

  /** Takes out the changed rows from the last to the first, and then reverses those removals with the old entries. */
  rollBack(): void {
    const { dict, owner } = this
    const images = this.images.sort((a, b) => a.row - b.row)
    while (dict.size > this.size) owner.removeAt(dict.size - 1)
    for (const { row } of images.toReversed()) if (row < dict.size) owner.removeAt(row)
    for (const { row, entry } of images) owner.restoreAt(row, entry)
  }

  private has(row: number): boolean {
    if (this.rows) return this.rows.has(row)
    for (const image of this.images) if (image.row === row) return true
    return false
  }
}
