// Types the manual's shell commands as a reader would, but in a folder and on ports of the test's own.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmod, mkdir } from 'node:fs/promises'
import { createServer } from 'node:net'
import { delimiter, join } from 'node:path'
import { expect, onTestFinished, vi } from 'vitest'
import { createConsumer, ROOT } from '../support/consumer.js'
import { CLI } from '../support/holdfast-server.js'
import { freePort } from '../support/processes.js'

/** These two would go to the registry. An install links what the project has, so a package that it omits is missing. */
const STAND_INS = {
  npx: `[ "$1" = holdfast ] && shift && exec node '${CLI}' "$@"`,
  npm: `[ "$1" = install ] || exit 0
    for name in "\${@:2}"; do
      source='${ROOT}'node_modules/$name
      [[ $name == ./holdfast-*.tgz ]] && name=holdfast source='${ROOT}'
      mkdir -p "$(dirname node_modules/$name)" && ln -s "$source" node_modules/$name || exit
    done`,
}

/** Each line, or each whole loop, with no comment. */
export const statementsOf = (code) => code.replaceAll(/ +# .*/g, '').match(/^for [^]*?^done$|^\S.*/gm)

/** A cluster node also listens 10,000 above its port. */
export async function freeNodePort() {
  const port = await freePort()
  const probe = createServer().listen(port + 10_000, '127.0.0.1')
  return once(probe, 'listening').then(() => once(probe.close(), 'close').then(() => port), freeNodePort)
}

/** Runs a command line. All that it starts is in one process group, which ends with the test. */
export function start(line, { cwd, env = {} }) {
  const child = spawn('bash', ['-ec', line], { cwd, env: { ...process.env, ...env }, detached: true })
  let [output, isOver] = ['', false]
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  // For `redis-cli --cluster create`, which asks. The others have often ended before it is written.
  child.stdin.on('error', () => {}).end('yes\n')
  const ended = once(child, 'close').finally(() => (isOver = true))
  const signal = (name) => isOver || process.kill(-child.pid, name)
  onTestFinished(async () => void (signal('SIGKILL'), await ended))
  return {
    signal,
    prints: (text, times = 1) =>
      vi.waitFor(() => expect(output.split(text).length - 1, `${line}\n${output}`).toBe(times), 25_000),
    async succeeds() {
      const [status] = await ended
      expect(status, `${line}\n${output}`).toBe(0)
      return output
    },
  }
}

/** An empty project, and a way to run command lines in it. */
export async function openShell(linked = []) {
  const project = await createConsumer(linked)
  onTestFinished(project.remove)
  await mkdir(join(project.dir, 'bin'))
  for (const [name, script] of Object.entries(STAND_INS)) {
    await project.write(`bin/${name}`, `#!/usr/bin/env bash\n${script}\n`)
    await chmod(join(project.dir, 'bin', name), 0o755)
  }
  const env = { PATH: join(project.dir, 'bin') + delimiter + process.env.PATH, FORCE_COLOR: undefined }
  return { write: project.write, start: (line) => start(line, { cwd: project.dir, env }) }
}
