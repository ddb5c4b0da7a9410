import type { NatMap } from 'ioredis'

export interface Address {
  host: string
  port: number
}

/** Where a server that announces itself as `host:port` can be reached, by ioredis's `natMap` option. */
export function translateAddress(natMap: NatMap | null | undefined, announced: string): Address {
  const mapped = typeof natMap === 'function' ? natMap(announced) : natMap?.[announced]
  const colon = announced.lastIndexOf(':')
  return mapped ?? { host: announced.slice(0, colon), port: Number(announced.slice(colon + 1)) }
}
