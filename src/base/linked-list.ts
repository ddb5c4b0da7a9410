export interface ListNode<Item> {
  readonly item: Item
  ahead: ListNode<Item> | undefined
  behind: ListNode<Item> | undefined
}

/** A queue that anyone can leave, in constant time at any length. An array's `shift` and a Set's first item are not. */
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

  shift(): Item | undefined {
    const { head } = this
    if (head) this.remove(head)
    return head?.item
  }

  remove(node: ListNode<Item>): void {
    const { ahead, behind } = node
    // Else one old node would carry all that came after it into V8's old generation.
    node.behind = undefined
    if (ahead) ahead.behind = behind
    else this.head = behind
    if (behind) behind.ahead = ahead
    else this.tail = ahead
  }

  /** Removing the current item ends the walk, so copy the list first to do that. */
  *[Symbol.iterator](): Iterator<Item> {
    for (let node = this.head; node; node = node.behind) yield node.item
  }
}
