import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { Partitions } from '../../../src/server/network/partitions.js'
import { gatheringTcpNetwork, tcpNetwork } from '../../../src/server/network/tcp.js'

const ANY_PORT = { host: '127.0.0.1', port: 0 }
const until = (check) => vi.waitFor(check, { interval: 2, timeout: 10_000 })

function watch(link) {
  const seen = { link, text: '', drains: 0, isClosed: false, error: undefined }
  link.attach({
    data: (chunk) => (seen.text += chunk.toString('latin1')),
    drain: () => seen.drains++,
    close: (error) => Object.assign(seen, { isClosed: true, error }),
  })
  onTestFinished(() => link.destroy())
  return seen
}

async function listen(network) {
  const accepted = []
  const listener = await network.listen(ANY_PORT, (link) => accepted.push(link))
  onTestFinished(() => listener.close())
  const next = async () => watch(await until(() => (expect(accepted).not.toEqual([]), accepted.shift())))
  return { address: { host: listener.host, port: listener.port }, listener, accepted, next }
}

describe.each([
  ['TCP', () => tcpNetwork],
  ['TCP with gathered writes', () => gatheringTcpNetwork],
  ['memory', memoryNetwork],
])('over %s', (_, create) => {
  test('bytes arrive in order, and before the close', async () => {
    const network = create()
    const server = await listen(network)
    const near = watch(network.dial(server.address))
    near.link.write('\xff\0')
    near.link.write(Buffer.from('two'))
    near.link.end()
    const far = await server.next()
    await until(() => expect([near.isClosed, far.isClosed]).toEqual([true, true]))
    expect(far.text).toBe('\xff\0two')
  })

  test('what the accepting end wrote is sent even if it closes at once', async () => {
    const network = create()
    const server = await listen(network)
    const near = watch(network.dial(server.address))
    const { link } = await server.next()
    const pieces = ['small', 'x'.repeat(70_000), Buffer.from('buffer'), 'last']
    for (const piece of pieces) link.write(piece)
    link.end()
    await until(() => expect(near.isClosed).toBe(true))
    expect(near.text).toBe(pieces.join(''))
  })

  test('a paused reader fills the writer up, which drains once it resumes', async () => {
    const network = create()
    const server = await listen(network)
    const near = watch(network.dial(server.address))
    const far = await server.next()
    far.link.pause()
    expect(near.link.write('x'.repeat(20e6))).toBe(false)
    expect(near.link.unsent).toBeGreaterThan(0)
    far.link.resume()
    await until(() => expect([near.drains, far.text.length]).toEqual([1, 20e6]))
  })

  test('a closed listener refuses, and a taken port cannot be taken again', async () => {
    const network = create()
    const server = await listen(network)
    await expect(network.listen(server.address, () => {})).rejects.toMatchObject({ code: 'EADDRINUSE' })
    server.listener.close()
    const near = watch(network.dial(server.address))
    await until(() => expect(near.error?.code).toBe('ECONNREFUSED'))
  })

  test('a partition holds bytes, closes and dials of its two sides only, until it heals', async () => {
    const partitions = new Partitions(create())
    const server = await listen(partitions.networkOf('a'))
    const near = watch(partitions.networkOf('b').dial(server.address))
    const far = await server.next()
    partitions.split(['a'], ['b'])
    near.link.write('ping')
    far.link.write('pong')
    watch(partitions.networkOf('b').dial(server.address)).link.write('late')

    watch(partitions.networkOf('c').dial(server.address)).link.write('bystander')
    const bystander = await server.next()
    await until(() => expect(bystander.text).toBe('bystander'))
    expect([near.text, far.text, server.accepted]).toEqual(['', '', []])

    partitions.heal()
    const late = await server.next()
    await until(() => expect([near.text, far.text, late.text]).toEqual(['pong', 'ping', 'late']))
    partitions.cut('a', 'b')
    await until(() => expect([near.isClosed, far.isClosed, late.isClosed]).toEqual([true, true, true]))
    expect(bystander.isClosed).toBe(false)
  })
})
