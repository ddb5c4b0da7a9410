import { readdirSync, readFileSync } from 'node:fs'
import { defineConfig, type Options } from 'tsup'

const entry = {
  index: 'src/index.ts',
  express: 'src/http/express.ts',
  http: 'src/http/index.ts',
  engine: 'src/server/index.ts',
  testing: 'src/testing/index.ts',
  opentelemetry: 'src/telemetry/index.ts',
}

// Written by tsconfig.build.json. Left to itself, tsup takes four times as long to make them.
const declarations = Object.fromEntries(
  Object.entries(entry).map(([name, path]) => [name, path.replace(/^src(.*)ts$/, 'dist/unbundled$1d.ts')]),
)

// Splitting gives all entries one error class, and keeps the engine out of `holdfast` until it is asked for.
const shared: Options = { target: 'node20', splitting: true, removeNodeProtocol: false }

// Jest allows no `import()` in CommonJS, and `memory://` loads the engine with one.
const requireChunks = {
  name: 'require-chunks',
  renderChunk: (code: string) => ({
    code: code.replace(/\bimport\(("\.\/[^"]+\.cjs")\)/g, 'Promise.resolve().then(() => require($1))'),
  }),
}

// esbuild turns each top-level `const` and class into a `var`, which V8 cannot fold into the code that uses it.
// Turning them back saves the engine some 5%.
function restoreConstants() {
  const source = readdirSync('src', { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.ts'))
    .map((path) => readFileSync(`src/${path}`, 'utf8'))
    .join('\n')
  // Where two modules use one name, esbuild adds a number to it.
  const stem = (name: string) => name.replace(/\d+$/, '')
  const stems = (declaration: RegExp) => new Set(source.match(declaration)?.map(stem))
  const constants = stems(/(?<=^(?:export )?(?:const|class) )\w+/gm)
  const variables = stems(/(?<=^(?:export )?let )\w+/gm)
  const restore = (line: string, name: string) =>
    constants.has(stem(name)) && !variables.has(stem(name)) ? `const ${name} =` : line
  return {
    name: 'restore-constants',
    renderChunk: (code: string) => ({ code: code.replace(/^var (\w+) =/gm, restore) }),
  }
}

export default defineConfig([
  { ...shared, format: 'esm', entry: { ...entry, cli: 'src/cli/main.ts' }, plugins: [restoreConstants()] },
  {
    ...shared,
    format: 'cjs',
    entry,
    // These two are ESM-only, and Jest cannot `require` such a package.
    noExternal: ['p-retry', 'devalue'],
    // With this, Rollup turns the chunks into CommonJS. Otherwise Sucrase does, which rewrites each `??` and `?.`
    // into closures, and so breaks those around a `yield`.
    treeshake: true,
    plugins: [requireChunks],
  },
  { format: ['esm', 'cjs'], entry: declarations, dts: { only: true } },
])
