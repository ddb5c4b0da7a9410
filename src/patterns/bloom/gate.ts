import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { printWarning } from '../../client/events.js'
import type { Gate, Verdict } from './guard.js'
import { fingerprints } from './item.js'
import { findItems, standDown } from './scripts.js'

const AUDITED_SHARE = 0.01

/** Decides for a guard. Hiding a real row is the one thing it must not do, so every doubt is a pass. */
export class FilterGate implements Gate {
  private readonly batcher: Batcher<string, Verdict>
  /** A row that the filter may lack, until Redis has heard of it. Nothing is refused meanwhile. */
  private suspect: string | undefined
  private reporting: Promise<void> | undefined
  private warnedBuild: string | undefined

  constructor(
    private readonly client: Client,
    private readonly name: string,
    private readonly key: string,
  ) {
    this.batcher = client.batcher((items) => this.judge(items))
  }

  check(item: string): Promise<Verdict> {
    if (this.suspect === undefined) return this.batcher.add(this.key, item)
    this.reporting ??= this.foundRow(this.suspect).finally(() => (this.reporting = undefined))
    return Promise.resolve('pass')
  }

  async foundRow(item: string): Promise<void> {
    const { client } = this
    this.suspect = item
    try {
      // The script looks the item up again: a row that was added and committed since the check is no alarm.
      const report = client.write(standDown, [this.key], [fingerprints([item])], (build) => build !== null)
      const build = await client.lifecycle.track(report)
      if (build !== null && build !== this.warnedBuild) this.warn(build)
      if (this.suspect === item) this.suspect = undefined
    } catch {
      // The next check reports it again.
    }
  }

  private async judge(items: string[]): Promise<Verdict[]> {
    const { client } = this
    const reply = client.query(findItems, [this.key], [fingerprints(items)])
    const [isGuarding, found] = await reply.catch(() => [0, []] as const)
    return items.map((_, index) => {
      if (!isGuarding || found[index]) return 'pass'
      return client.random.fraction() < AUDITED_SHARE ? 'audit' : 'refuse'
    })
  }

  private warn(build: string): void {
    this.warnedBuild = build
    const fault = `The Bloom filter ${JSON.stringify(this.name)} lacks a row that exists`
    const remedy = 'Add each item before its row is committed, and rebuild the filter'
    const warning = {
      code: 'HOLDFAST_FILTER_OUT_OF_DATE',
      message: `${fault}, so it has stopped guarding. ${remedy}.`,
    }
    // Not `events.warn`, which speaks once: after the next rebuild this is news again.
    if (!this.client.events.emit('warning', warning)) printWarning(warning.code, warning.message)
  }
}
