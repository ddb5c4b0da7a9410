import { execFile } from 'node:child_process'
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** The fenced blocks of a Markdown file in this project that are in one of these languages. */
export async function codeBlocks(file, ...languages) {
  const text = await readFile(join(ROOT, file), 'utf8')
  const blocks = [...text.matchAll(/^```(\w*)\r?\n(.*?)^```/gms)]
  return blocks.filter(([, language]) => languages.includes(language)).map(([, , code]) => code)
}

/** An empty project outside the checkout. `linked` packages come from here; `holdfast` is the built `dist`. */
export async function createConsumer(linked = []) {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-consumer-'))
  await writeFile(join(dir, 'package.json'), '{ "private": true }')
  await mkdir(join(dir, 'node_modules'))
  for (const name of linked) {
    const source = name === 'holdfast' ? ROOT : join(ROOT, 'node_modules', name)
    await symlink(source, join(dir, 'node_modules', name), 'junction')
  }

  /** Gives the output of a program, or throws with all of it. */
  function run(program, args, options?) {
    return new Promise((resolve, reject) => {
      execFile(program, args, { cwd: dir, timeout: 25_000, ...options }, (error, stdout, stderr) => {
        if (error) reject(new Error(`${error.message}\n${error.signal ?? ''}\n${stdout}\n${stderr}`))
        else resolve(stdout)
      })
    })
  }

  return {
    dir,
    run,
    node: (...args) => run(process.execPath, args),
    write: (name, text) => writeFile(join(dir, name), text),
    remove: () => rm(dir, { recursive: true, force: true }),
  }
}
