import { expect, test } from 'vitest'
import { addressKey } from '../../../src/http/index.js'

test.each([
  '192.0.2.1',
  '192.0.2.1:5000',
  '192.0.2.1:5001',
  ' 192.0.2.1 ',
  '::ffff:192.0.2.1',
  '::ffff:c000:201',
  '0:0:0:0:0:FFFF:C000:0201',
  '[::ffff:192.0.2.1]:443',
  '::ffff:192.0.2.1:5000',
  '64:ff9b::c000:201',
])('%j is the client 192.0.2.1', (address) => {
  expect(addressKey(address)).toBe('192.0.2.1')
})

test.each([
  '2001:db8:0:100::1',
  '2001:0DB8:0:1ff:a:b:c:d',
  '[2001:db8:0:1aa::7]:443',
  '[2001:db8:0:100::]',
  '2001:db8:0:100::1%eth0',
  '2001:db8:0:100::1:54321',
  '2001:db8:0:100:1:2:3:4:443',
])('%j is the subnet 2001:db8:0:100::/56', (address) =>
  expect(addressKey(address)).toBe('2001:db8:0:100::/56'),
)

test('of a list, the first that is an address counts', () => {
  expect(addressKey(['unknown', undefined, '192.0.2.1:80', '192.0.2.2'])).toBe('192.0.2.1')
  expect(() => addressKey(['unknown', undefined])).toThrow('got "unknown"')
})

test('a neighbouring subnet is another client, and the size can be chosen', () => {
  expect(addressKey('2001:db8:0:200::1')).toBe('2001:db8:0:200::/56')
  expect(addressKey('2001:db8:0:1ff::1', { ipv6Subnet: 64 })).toBe('2001:db8:0:1ff::/64')
  expect(addressKey('2001:db8::1', { ipv6Subnet: 128 })).toBe('2001:db8::1/128')
  expect(() => addressKey('::1', { ipv6Subnet: 0 })).toThrow('ipv6Subnet must be')
})

test.each([undefined, '', 'unknown', '192.0.2', '192.0.2.01', '192.0.2.1, 192.0.2.2', '192.0.2.1%1', '[::1'])(
  '%j is an error, not a shared key',
  (address) => expect(() => addressKey(address)).toThrow(expect.objectContaining({ code: 'BAD_ARGUMENT' })),
)
