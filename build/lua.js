// Lets TypeScript import a `.lua` file as text. Redis has no `require`, so the modules that a script needs go before it.
import { readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

const REQUIRE = /\brequire\('([./][^']*\.lua)'\)/g
const ONLY_RETURNS = /^(?:(?:--.*)?\n)*return /

/** The script, with each module evaluated once, just before the top-level line that first needs it. */
export function bundleLua(entry) {
  const names = new Map()
  const definitions = []

  function link(path, source = readFileSync(path, 'utf8')) {
    return source.replace(REQUIRE, (_, relative) => nameOf(resolve(dirname(path), relative)))
  }

  function nameOf(path) {
    if (!names.has(path)) {
      names.set(path, `module_${names.size + 1}`)
      const body = link(path)
      // Each closure costs Redis time, so a module that only returns something gets none.
      const value = ONLY_RETURNS.test(body) ? body.replace(/^return /m, '') : `(function()\n${body}end)()\n`
      definitions.push(`local ${names.get(path)} =\n${value}`)
    }
    return names.get(path)
  }

  return readFileSync(entry, 'utf8').replace(/^.+/gm, (line) => {
    const linked = link(entry, line)
    if (linked !== line && /^\s/.test(line))
      throw new Error(`${entry} must require at its top level: ${line}`)
    return definitions.splice(0).join('') + linked
  })
}

const moduleOf = (path) => `export default ${JSON.stringify(bundleLua(path))}`

export const luaForEsbuild = {
  name: 'lua',
  setup: (build) => build.onLoad({ filter: /\.lua$/ }, ({ path }) => ({ contents: moduleOf(path) })),
}

export const luaForVite = {
  name: 'lua',
  load: (path) => (path.endsWith('.lua') ? moduleOf(path) : undefined),
}

/** Node's module hook. See register-lua.js. */
export function load(url, context, nextLoad) {
  if (!url.endsWith('.lua')) return nextLoad(url, context)
  return { format: 'module', source: moduleOf(fileURLToPath(url)), shortCircuit: true }
}
