import { defineConfig, type Options } from 'tsup'
import { luaForEsbuild } from './build/lua.js'

const entry = {
  index: 'src/index.ts',
  express: 'src/http/express.ts',
  fastify: 'src/http/fastify.ts',
  hono: 'src/http/hono.ts',
  nestjs: 'src/nestjs/index.ts',
  http: 'src/http/index.ts',
  postgres: 'src/postgres/index.ts',
  engine: 'src/server/index.ts',
  testing: 'src/testing/index.ts',
  opentelemetry: 'src/telemetry/index.ts',
}

// Written by tsconfig.build.json. Left to itself, tsup takes four times as long to make them.
const declarations = Object.fromEntries(
  Object.entries(entry).map(([name, path]) => [name, path.replace(/^src(.*)ts$/, 'dist/unbundled$1d.ts')]),
)

// Splitting gives all entries one error class, and keeps the engine out of `holdfast` until it is asked for.
const shared: Options = {
  target: 'node20',
  splitting: true,
  sourcemap: true,
  removeNodeProtocol: false,
  esbuildPlugins: [luaForEsbuild],
}

// Jest allows no `import()` in CommonJS, and `memory://` loads the engine with one.
const requireChunks = {
  name: 'require-chunks',
  renderChunk: (code: string) => ({
    code: code.replace(/\bimport\(("\.\/[^"]+\.cjs")\)/g, 'Promise.resolve().then(() => require($1))'),
  }),
}

export default defineConfig([
  { ...shared, format: 'esm', entry: { ...entry, cli: 'src/cli/main.ts' } },
  {
    ...shared,
    format: 'cjs',
    entry,
    // These two are ESM-only, and Jest cannot `require` such a package. THIRD-PARTY-NOTICES.md has their licences.
    noExternal: ['p-retry', 'devalue'],
    // With this, Rollup turns the chunks into CommonJS. Otherwise Sucrase does, which rewrites each `??` and `?.`
    // into closures, and so breaks those around a `yield`.
    treeshake: true,
    plugins: [requireChunks],
  },
  { format: ['esm', 'cjs'], entry: declarations, dts: { only: true } },
])
