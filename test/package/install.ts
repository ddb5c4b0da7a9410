import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { codeBlocks, createConsumer, ROOT } from '../support/consumer.js'

export const INSTALL = { timeout: 280_000 }
export const manifest = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'))

export const [example] = await codeBlocks('docs/api.md', 'ts', 'js')
export const PROMISED_OUTPUT = Array.from(
  example.matchAll(/console\.log\(.*\) \/\/ (.*\n)/g),
  ([, line]) => line,
).join('')

/** The packages in the versions that the project is developed with. */
export const asDeveloped = (...names) => names.map((name) => `${name}@${manifest.devDependencies[name]}`)

export async function pack(scratch) {
  const report = await scratch.run('npm', ['pack', ROOT, '--ignore-scripts', '--silent'], INSTALL)
  return join(scratch.dir, report.trim().split('\n').at(-1))
}

export const install = (consumer, ...packages) =>
  consumer.run('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', ...packages], INSTALL)

let tarball

/** A new project with the tarball and these packages, and no other framework. */
export async function projectWith(...packages) {
  const consumer = await createConsumer()
  tarball ??= pack(consumer).then((path) => readFile(path))
  await consumer.write('holdfast.tgz', await tarball)
  await install(consumer, './holdfast.tgz', ...packages)
  return consumer
}

export function tsc(consumer, ...args) {
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2022']
  return consumer.run(
    process.execPath,
    [join(ROOT, 'node_modules/typescript/bin/tsc'), ...flags, ...args],
    INSTALL,
  )
}

/** CommonJS has no top-level await, so all but the imports moves into a function. */
export function withoutTopLevelAwait(code) {
  const IMPORT = /^import .* from .*$/gm
  return `${code.match(IMPORT).join('\n')}\nvoid (async () => {${code.replace(IMPORT, '')}})()`
}
