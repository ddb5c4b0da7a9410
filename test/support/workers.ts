import { fork } from 'node:child_process'
import { once } from 'node:events'
import { startHoldfast } from './holdfast-server.js'
import { has } from './programs.js'
import { startRedis } from './redis-server.js'

const WORKER_MAIN = new URL('./worker-main.js', import.meta.url)

/** For `describe.each`: the servers that several processes can share. */
export const SERVERS = [
  { name: 'engine', start: () => startHoldfast() },
  ...(has('redis-server') ? [{ name: 'redis', start: () => startRedis() }] : []),
]

async function startWorker(module, context) {
  // It ends by itself when this process does, as its channel closes.
  const child = fork(WORKER_MAIN, [String(module)], { execArgv: [], serialization: 'advanced' })
  const exited = once(child, 'exit')
  const pending = new Map()
  let calls = 0

  child.on('message', ({ id, value, error }) => {
    const { resolve, reject } = pending.get(id)
    pending.delete(id)
    if (error) reject(Object.assign(new Error(), error))
    else resolve(value)
  })
  child.on('exit', (code, signal) => {
    for (const { reject } of pending.values()) reject(new Error(`The worker ended with ${signal ?? code}`))
  })

  function call(method, ...args) {
    return new Promise((resolve, reject) => {
      pending.set(++calls, { resolve, reject })
      child.send({ id: calls, method, args }, (error) => error && reject(error))
    })
  }

  const worker = {
    child,
    call,
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    async kill(signal = 'SIGKILL') {
      child.kill(signal)
      await exited
    },
  }
  await call('start', context).catch(async (error) => {
    await worker.kill()
    throw error
  })
  return worker
}

/**
 * Runs a module in `count` processes. Its default export gets `{ ...context, index }` and gives the methods
 * that `workers[i].call(method, ...args)` and `workers.all(method, ...args)` reach.
 */
export async function startWorkers(count, module, context = {}) {
  const starting = Array.from({ length: count }, (_, index) => startWorker(module, { ...context, index }))
  const workers = await Promise.all(starting)
  return Object.assign(workers, {
    all: (method, ...args) => Promise.all(workers.map((worker) => worker.call(method, ...args))),
    stop: () => Promise.all(workers.map((worker) => worker.kill())),
  })
}
