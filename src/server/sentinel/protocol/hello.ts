import type { Address } from '../../network/network.js'
import { LAST_EPOCH, parseCount, parsePort } from './state.js'

export const HELLO_CHANNEL = '__sentinel__:hello'

/** How sentinels find each other, and how the result of a failover spreads. */
export interface Hello {
  from: Address
  id: string
  epoch: number
  groupName: string
  primary: Address
  configEpoch: number
}

export function formatHello({ from, id, epoch, groupName, primary, configEpoch }: Hello): string {
  return [from.host, from.port, id, epoch, groupName, primary.host, primary.port, configEpoch].join(',')
}

export function parseHello(text: string): Hello | undefined {
  const fields = text.split(',', 9)
  const [host = '', , id = '', , groupName = '', primaryHost = ''] = fields
  const [port, primaryPort] = [parsePort(fields[1]), parsePort(fields[6])]
  const [epoch, configEpoch] = [parseCount(fields[3]), parseCount(fields[7])]
  if (fields.length !== 8 || !port || !primaryPort) return undefined
  if (epoch === undefined || configEpoch === undefined || Math.max(epoch, configEpoch) > LAST_EPOCH)
    return undefined
  const primary = { host: primaryHost, port: primaryPort }
  return { from: { host, port }, id, epoch, groupName, primary, configEpoch }
}
