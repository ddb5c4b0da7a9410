import { Dict, DICT_BYTES, DICT_ROW_BYTES } from '../dict.js'
import type { UndoLog } from '../undo-log.js'
import type { Leading, Ranking, Visit } from './ranking.js'
import type { SkipNode } from './skip-list.js'
import { SkipList } from './skip-list.js'

const EMPTY_LIST_BYTES = 240
/** A node, its boxed score, and on average a third of a stop. */
const NODE_BYTES = 56 + 16 + 19

/** The full form: a skip list for the order, beside a dictionary for finding members. */
export class IndexedRanking implements Ranking {
  private readonly order = new SkipList()
  private readonly nodes = new Dict<SkipNode>()

  get size(): number {
    return this.order.length
  }

  get bytes(): number {
    return EMPTY_LIST_BYTES + DICT_BYTES + this.size * (NODE_BYTES + DICT_ROW_BYTES)
  }

  scoreOf(member: string): number | undefined {
    return this.nodes.get(member)?.score
  }

  insert(member: string, score: number): void {
    this.nodes.append(member, this.order.insert(member, score))
  }

  rescore(member: string, score: number): void {
    const index = this.nodes.indexOf(member)
    // The skip list may change the node in place.
    this.nodes.images?.keep(index)
    this.nodes.setValueAt(index, this.order.rescore(this.nodes.valueAt(index), score))
  }

  delete(member: string): boolean {
    const index = this.nodes.indexOf(member)
    if (index < 0) return false
    this.order.remove(this.nodes.valueAt(index))
    this.nodes.removeAt(index)
    return true
  }

  countLeading(test: Leading): number {
    return this.order.countLeading(test)
  }

  walk(rank: number, count: number, descending: boolean, visit: Visit): void {
    if (count === 0) return
    for (let node = this.order.at(rank); count-- > 0; node = descending ? node.previous! : node.next!) {
      visit(node.member, node.score)
    }
  }

  sample<Result>(index: number, visit: Visit<Result>): Result {
    const { member, score } = this.nodes.valueAt(index)
    return visit(member, score)
  }

  scan(cursor: number, count: number, visit: Visit): number {
    return this.nodes.scan(cursor, count, (member, node) => visit(member, node.score))
  }

  checkpoint(undo: UndoLog): void {
    const { nodes, order } = this
    nodes.checkpointFor<[string, number]>(undo, {
      entryAt: (row) => [nodes.keyAt(row), nodes.valueAt(row).score],
      removeAt: (row) => this.delete(nodes.keyAt(row)),
      restoreAt: (row, [member, score]) => nodes.insertAt(row, member, order.insert(member, score)),
    })
  }
}
