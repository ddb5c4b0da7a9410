import type { Socket } from 'node:net'

export interface Address {
  host: string
  port: number
}

/** What a link tells its owner. No call but `maySend` is made from inside one of the link's own methods. */
export interface LinkEvents {
  data(chunk: Buffer): void
  /** The link was full and has room again. */
  drain?(): void
  /** The other end will write no more, but may still read. Default: the link is ended. */
  inputEnded?(): void
  /** Asked by a link that has kept written bytes back, just before they leave. `false` drops them. */
  maySend?(): boolean
  /** The last event, whichever end closed the link. `error` says why, where it failed. */
  close(error?: Error): void
}

/** One end of an ordered byte stream. A string stands for its latin1 bytes, as everywhere in the engine. */
export interface Link {
  readonly local: Address
  readonly remote: Address
  /** How many written bytes the link still holds. */
  readonly unsent: number
  /** Nothing is delivered before the first call. A later call hands the link to a new owner. */
  attach(events: LinkEvents): void
  /** Takes any amount, also before a dialled link is open. `false` means full: wait for `drain`. */
  write(bytes: string | Buffer): boolean
  /** Stops `data` events, so that the other end fills up. */
  pause(): void
  resume(): void
  /** Closes once all that was written is sent. */
  end(): void
  /** Closes now. */
  destroy(): void
  /** Has the system probe a silent peer after so many seconds; 0 for never. */
  probeAfter?(seconds: number): void
}

export interface Listener extends Address {
  /** Stops accepting. Open links stay open. */
  close(): void
}

/** Every link between nodes is made through this, so that tests can replace, delay and cut it. */
export interface Network {
  /** Port 0 takes any free port. */
  listen(address: Address, accept: (link: Link) => void): Promise<Listener>
  /** Returns at once. A refused link reports `close` with an error; a silent one reports nothing. */
  dial(address: Address): Link
  /** Makes a link of a socket that was accepted elsewhere, as for TLS. Only a network of real sockets has it. */
  adopt?(socket: Socket): Link
}

export function formatAddress({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`
}
