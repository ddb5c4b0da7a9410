import { isIPv4, isIPv6 } from 'node:net'
import ipaddr from 'ipaddr.js'
import { badArgument, requireOptions } from '../base/arguments.js'

export interface AddressOptions {
  /** How many leading bits of an IPv6 address name one client. Default: `56`, what a household is commonly given. */
  ipv6Subnet?: number | undefined
}

// With a port too, since some proxies forward it. A server on both families sees each IPv4 client as mapped.
const DOTTED = /^(?:::ffff:)?([\d.]+)(?::\d+)?$/i
const BRACKETED = /^\[(.+)\](?::\d+)?$/
const BEFORE_PORT = /^(.+):\d+$/
const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96')

export function requireSubnet(bits: unknown = 56): number {
  if (typeof bits === 'number' && Number.isInteger(bits) && bits >= 1 && bits <= 128) return bits
  throw badArgument('ipv6Subnet', 'a whole number from 1 to 128', bits)
}

/**
 * One key for all spellings of a client's address: without its port, a mapped IPv4 address as IPv4,
 * and an IPv6 address as its subnet. Of a list, it takes the first that is an address: a proxy may forward `unknown`.
 * @example addressKey('[2001:db8:0:1ff::7]:443') // '2001:db8:0:100::/56'
 * @example addressKey([request.ip, request.socket.remoteAddress])
 */
export function addressKey(
  address: string | undefined | readonly (string | undefined)[],
  options: AddressOptions = {},
): string {
  requireOptions('the options of addressKey', options, ['ipv6Subnet'])
  const bits = requireSubnet(options.ipv6Subnet)
  const candidates = [address].flat()
  for (const candidate of candidates) {
    const key = keyOf(candidate, bits)
    if (key !== undefined) return key
  }
  throw badArgument("the client's address", 'an IP address (without one, give a key)', candidates[0])
}

/** Gives nothing for what is not an address. */
export function keyOf(address: string | undefined, bits: number): string | undefined {
  const text = typeof address === 'string' ? address.trim() : ''
  const dotted = DOTTED.exec(text)?.[1] ?? ''
  if (isIPv4(dotted)) return dotted

  const whole = (BRACKETED.exec(text)?.[1] ?? text).split('%')[0]!
  // Some proxies add the port with no brackets.
  const host = isIPv6(whole) ? whole : (BEFORE_PORT.exec(whole)?.[1] ?? '')
  if (!isIPv6(host)) return undefined

  const parsed = ipaddr.IPv6.parse(host)
  // Behind a NAT64 translator the whole IPv4 internet would otherwise be one subnet.
  const carriesIPv4 = parsed.isIPv4MappedAddress() || parsed.match(NAT64)
  if (carriesIPv4) return parsed.toByteArray().slice(-4).join('.')
  return `${ipaddr.IPv6.networkAddressFromCIDR(`${host}/${bits}`).toRFC5952String()}/${bits}`
}
