import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'

const running = new Set()
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')))

// Below the range that the system gives to outgoing connections, one of which could take a port before its server does.
const [FIRST_PORT, BLOCKS, BLOCK_SIZE] = [12_000, 400, 50]

function tryListen(port) {
  const server = createServer().listen(port, '127.0.0.1').unref()
  return once(server, 'listening').then(
    () => server,
    () => undefined,
  )
}

// A process claims a block by listening on its first port, so test files that run side by side never pick the same.
async function* freePorts() {
  for (let block = process.pid; ; block++) {
    const first = FIRST_PORT + (block % BLOCKS) * BLOCK_SIZE
    if (!(await tryListen(first))) continue
    for (let port = first + 1; port < first + BLOCK_SIZE; port++) {
      const probe = await tryListen(port)
      if (probe) yield await new Promise((resolve) => probe.close(() => resolve(port)))
    }
  }
}
const ports = freePorts()

/** A loopback port that is free, and that no other test is given. */
export async function freePort() {
  return (await ports.next()).value
}

/** Starts a program and resolves once its output matches `ready`. */
export async function startProcess(program, args, { ready, ...options }) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options })
  running.add(child)
  const exited = once(child, 'close').finally(() => running.delete(child))
  let output = ''
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk
        if (ready.test(output)) resolve()
      })
    }
    exited.then(() => reject(new Error(`${program} ended before it was ready:\n${output}`)), reject)
  })
  return {
    child,
    exited,
    output: () => output,
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    async kill(signal = 'SIGKILL') {
      child.kill(signal)
      await exited
    },
  }
}
