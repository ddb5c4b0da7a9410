import type { Leading } from './ranking.js'
import { precedes } from './ranking.js'

export class SkipNode {
  previous: SkipNode | undefined = undefined
  next: SkipNode | undefined = undefined

  constructor(
    readonly member: string,
    public score: number,
  ) {}
}

/** A node's place in one of the express lanes above the list. */
class Stop {
  constructor(
    readonly node: SkipNode,
    readonly below: Stop | undefined,
    public next: Stop | undefined,
    /** How many nodes further on `next` is. Means nothing at the end of a lane. */
    public span: number,
  ) {}
}

// The way that the latest search took, by lane from the bottom: the last stop before the target, and how
// many nodes lie up to it. All lists share these, so that a change allocates only what it keeps.
const passedStops: (Stop | undefined)[] = []
const passedCounts: number[] = []

/**
 * Pugh's skip list, with spans so that ranks take logarithmic time too. The lanes are objects apart from
 * the nodes, so the three nodes in four that are in no lane pay nothing for them.
 */
export class SkipList {
  length = 0
  private readonly head = new SkipNode('', 0)
  private top = new Stop(this.head, undefined, undefined, 0)
  private lanes = 1
  /** Heights need only be independent of the data, so each list runs the same xorshift sequence. */
  private noise = 0x2545f491

  /** The member must be absent. */
  insert(member: string, score: number): SkipNode {
    const height = this.drawHeight()
    for (; this.lanes < height; this.lanes++) this.top = new Stop(this.head, this.top, undefined, 0)

    let previous = this.descendTo(member, score)
    let position = passedCounts[0]! + 1
    for (; previous.next && precedes(previous.next.member, previous.next.score, member, score); position++) {
      previous = previous.next
    }
    const node = new SkipNode(member, score)
    node.previous = previous
    node.next = previous.next
    if (node.next) node.next.previous = node
    previous.next = node

    let below: Stop | undefined
    for (let lane = 0; lane < this.lanes; lane++) {
      const stop = takePassedStop(lane)
      stop.span++
      if (lane >= height) continue
      const distance = position - passedCounts[lane]!
      below = stop.next = new Stop(node, below, stop.next, stop.span - distance)
      stop.span = distance
    }
    this.length++
    return node
  }

  remove(node: SkipNode): void {
    this.descendTo(node.member, node.score)
    for (let lane = 0; lane < this.lanes; lane++) {
      const stop = takePassedStop(lane)
      stop.span--
      if (stop.next?.node !== node) continue
      stop.span += stop.next.span
      stop.next = stop.next.next
    }
    node.previous!.next = node.next
    if (node.next) node.next.previous = node.previous
    for (; this.top.below && !this.top.next; this.lanes--) this.top = this.top.below
    this.length--
  }

  /** Gives the member's node: the same one if the new score leaves it in its place. */
  rescore(node: SkipNode, score: number): SkipNode {
    const { previous, next } = node
    if ((previous === this.head || previous!.score < score) && (!next || score < next.score)) {
      node.score = score
      return node
    }
    this.remove(node)
    return this.insert(node.member, score)
  }

  countLeading(test: Leading): number {
    let count = 0
    let node = this.head
    for (let stop: Stop | undefined = this.top; stop; stop = stop.below) {
      for (; stop.next && test(stop.next.node.member, stop.next.node.score); stop = stop.next)
        count += stop.span
      node = stop.node
    }
    for (; node.next && test(node.next.member, node.next.score); node = node.next) count++
    return count
  }

  /** `rank` must be from 0 to `length - 1`. */
  at(rank: number): SkipNode {
    let ahead = rank + 1
    let node = this.head
    for (let stop: Stop | undefined = this.top; stop; stop = stop.below) {
      for (; stop.next && stop.span <= ahead; stop = stop.next) ahead -= stop.span
      node = stop.node
    }
    for (; ahead > 0; ahead--) node = node.next!
    return node
  }

  /** Goes as near to the entry as the lanes lead, notes the way, and gives the node reached. */
  private descendTo(member: string, score: number): SkipNode {
    let count = 0
    let stop = this.top
    for (let lane = this.lanes - 1; ; lane--) {
      while (stop.next && precedes(stop.next.node.member, stop.next.node.score, member, score)) {
        count += stop.span
        stop = stop.next
      }
      passedStops[lane] = stop
      passedCounts[lane] = count
      if (!stop.below) return stop.node
      stop = stop.below
    }
  }

  /** How many lanes a new node is in: each further one with a chance of a quarter. */
  private drawHeight(): number {
    this.noise ^= this.noise << 13
    this.noise ^= this.noise >>> 17
    this.noise ^= this.noise << 5
    return Math.clz32(this.noise) >>> 1
  }
}

/** Forgets the stop as well: it would keep a deleted list alive. */
function takePassedStop(lane: number): Stop {
  const stop = passedStops[lane]!
  passedStops[lane] = undefined
  return stop
}
