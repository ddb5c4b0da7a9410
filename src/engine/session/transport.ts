/** The far end of a session: a socket, or a stream in memory. */
export interface Transport {
  /** As CLIENT LIST shows it, such as `127.0.0.1:50312`. */
  readonly address: string
  readonly localAddress: string
  /** Whether the peer is on this machine. */
  readonly isLocal: boolean
  /** A string is latin1 bytes. */
  write(bytes: string | Buffer): void
  /** How much was written that the peer has not yet taken. */
  bufferedBytes(): number
  /** Closes once all that was written is sent. */
  end(): void
  /** Closes at once. */
  destroy(): void
  /** Stops delivering input until `resume`. */
  pause(): void
  resume(): void
}

const ignore = () => undefined

/** For a session inside the server, whose replies nobody reads. */
export const NO_TRANSPORT: Transport = {
  address: '',
  localAddress: '',
  isLocal: true,
  write: ignore,
  bufferedBytes: () => 0,
  end: ignore,
  destroy: ignore,
  pause: ignore,
  resume: ignore,
}
