interface Node<T> {
  readonly item: T
  next: Node<T> | undefined
}

/** A queue that takes constant time at any length, which an array's `shift` and a Set's first item do not. */
export class Fifo<T> {
  private head: Node<T> | undefined
  private tail: Node<T> | undefined

  get first(): T | undefined {
    return this.head?.item
  }

  push(item: T): void {
    const node = { item, next: undefined }
    if (this.head === undefined) this.head = node
    else this.tail!.next = node
    this.tail = node
  }

  shift(): T | undefined {
    const { head } = this
    this.head = head?.next
    if (this.head === undefined) this.tail = undefined
    return head?.item
  }
}
