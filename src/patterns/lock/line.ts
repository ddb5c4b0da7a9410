export interface Place<Item> {
  readonly item: Item
  ahead: Place<Item> | undefined
  behind: Place<Item> | undefined
}

/** A queue that anyone can leave, in constant time. Finding a Set's first item slows down as items are deleted. */
export class Line<Item> {
  private head: Place<Item> | undefined
  private tail: Place<Item> | undefined

  get first(): Item | undefined {
    return this.head?.item
  }

  join(item: Item): Place<Item> {
    const place = { item, ahead: this.tail, behind: undefined }
    if (this.tail) this.tail.behind = place
    else this.head = place
    return (this.tail = place)
  }

  leave({ ahead, behind }: Place<Item>): void {
    if (ahead) ahead.behind = behind
    else this.head = behind
    if (behind) behind.ahead = ahead
    else this.tail = ahead
  }

  *[Symbol.iterator](): Iterator<Item> {
    for (let place = this.head; place; place = place.behind) yield place.item
  }
}
