export interface ListNode<Item> {
  readonly item: Item
  ahead: ListNode<Item> | undefined
  behind: ListNode<Item> | undefined
}

/** A queue that anyone can leave, in constant time. Finding a Set's first item slows down as items are deleted. */
export class LinkedList<Item> {
  private head: ListNode<Item> | undefined
  private tail: ListNode<Item> | undefined

  get first(): Item | undefined {
    return this.head?.item
  }

  push(item: Item): ListNode<Item> {
    const node = { item, ahead: this.tail, behind: undefined }
    if (this.tail) this.tail.behind = node
    else this.head = node
    return (this.tail = node)
  }

  remove({ ahead, behind }: ListNode<Item>): void {
    if (ahead) ahead.behind = behind
    else this.head = behind
    if (behind) behind.ahead = ahead
    else this.tail = ahead
  }

  *[Symbol.iterator](): Iterator<Item> {
    for (let node = this.head; node; node = node.behind) yield node.item
  }
}
