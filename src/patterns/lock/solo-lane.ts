import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import type { Argument } from '../../client/script.js'
import type { Claim } from './claim.js'
import { dropScript, takeScript } from './solo-scripts.js'

const hasGrant = (tokens: number[]) => tokens.some((token) => token > 0)

/** Sends a claim at once when no other is out, and with the rest of its turn otherwise. */
class Sender {
  private readonly batcher: Batcher<Claim, number>
  private out = 0

  constructor(
    client: Client,
    private readonly send: (claims: Claim[]) => Promise<number[]>,
  ) {
    this.batcher = client.batcher(send)
  }

  add<Result>(
    key: string,
    claim: Claim,
    onReply: (reply: number) => Result | Promise<Result>,
    onError: (error: unknown) => Result,
  ): Promise<Result> {
    const sending = this.out++ === 0 ? this.send([claim]) : this.batcher.add(key, claim)
    return sending.then(
      (reply) => {
        this.out--
        return onReply(typeof reply === 'number' ? reply : reply[0]!)
      },
      (error: unknown) => {
        this.out--
        return onError(error)
      },
    )
  }
}

/** The short way to and from a lock that nobody else wants. */
export class SoloLane {
  readonly takes: Sender
  readonly drops: Sender

  constructor(private readonly client: Client) {
    this.takes = new Sender(client, (claims) => this.take(claims))
    this.drops = new Sender(client, (claims) => this.drop(claims))
  }

  private take(claims: Claim[]): Promise<number[]> {
    const layout = this.client.keys
    const keys: string[] = []
    const args: Argument[] = []
    for (const { name, text, terms } of claims) {
      const key = layout.lock(name)
      keys.push(key, layout.beside(key, 'fence'), layout.beside(key, 'queue'))
      args.push(text, terms.ttlMs)
    }
    return this.client.write(takeScript, keys, args, hasGrant)
  }

  private drop(claims: Claim[]): Promise<number[]> {
    const layout = this.client.keys
    const keys: string[] = []
    const args: Argument[] = []
    for (const { name, text } of claims) {
      const key = layout.lock(name)
      keys.push(key, layout.beside(key, 'queue'))
      args.push(text)
    }
    return this.client.write(dropScript, keys, args)
  }
}
