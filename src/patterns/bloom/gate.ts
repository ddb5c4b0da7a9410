import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { printWarning } from '../../client/events.js'
import { RetryQueue } from '../../client/retry-queue.js'
import { isCurrent } from './build.js'
import type { Gate, Verdict } from './guard.js'
import { fingerprints } from './item.js'
import { findItems, stopGuarding } from './scripts.js'

const AUDITED_SHARE = 0.01

const LACKS_ROW =
  'lacks a row that exists, so it has stopped guarding. Add each item before its row is committed, and rebuild the filter.'
const MAY_LACK_ADDS =
  'may lack items, since Redis may have lost writes after it was built. It lets everything pass until you rebuild it.'

/** Decides for a guard. Hiding a real row is the one thing it must not do, so every doubt is a pass. */
export class FilterGate implements Gate {
  private readonly batcher: Batcher<string, Verdict>
  /** A row that the filter may lack, until Redis has heard of it. Nothing is refused meanwhile. */
  private readonly unreported: RetryQueue<string, { readonly item: string }>
  private warnedBuild: string | undefined

  constructor(
    private readonly client: Client,
    private readonly name: string,
    private readonly key: string,
  ) {
    this.batcher = client.batcher((items) => this.judge(items))
    this.unreported = new RetryQueue(client, {
      send: ({ item }) => this.report(item),
      isAwaited: () => false,
    })
  }

  check(item: string): Promise<Verdict> {
    return this.unreported.size > 0 ? Promise.resolve('pass') : this.batcher.add(this.key, item)
  }

  foundRow(item: string): Promise<void> {
    return this.client.lifecycle.track(this.report(item)).catch(() => this.unreported.set(this.key, { item }))
  }

  // The script looks the item up again: a row that was added and committed since the check is no alarm.
  private async report(item: string): Promise<void> {
    const args = [fingerprints([item])]
    const build = await this.client.write(stopGuarding, [this.key], args, (build) => build !== null)
    if (build !== null) this.warn(build, LACKS_ROW)
  }

  private async judge(items: string[]): Promise<Verdict[]> {
    const { client, key } = this
    const reply = client.query(findItems, [key], [fingerprints(items)])
    const [build, found] = await reply.catch(() => [null, []] as const)
    const isGuarding = build !== null && isCurrent(client, key, build)
    if (build !== null && !isGuarding) this.warn(build, MAY_LACK_ADDS)
    return items.map((_, index) => {
      if (!isGuarding || found[index]) return 'pass'
      return client.random.fraction() < AUDITED_SHARE ? 'audit' : 'refuse'
    })
  }

  private warn(build: string, fault: string): void {
    if (build === this.warnedBuild) return
    this.warnedBuild = build
    const message = `The Bloom filter ${JSON.stringify(this.name)} ${fault}`
    const warning = { code: 'HOLDFAST_FILTER_OUT_OF_DATE', message }
    // Not `events.warn`, which speaks once: after the next rebuild this is news again.
    if (!this.client.events.emit('warning', warning)) printWarning(warning.code, warning.message)
  }
}
