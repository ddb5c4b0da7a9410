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

export default defineConfig([
  { ...shared, format: 'esm', entry: { ...entry, cli: 'src/cli/main.ts' } },
  // These two are ESM-only, and Jest cannot `require` such a package.
  { ...shared, format: 'cjs', entry, noExternal: ['p-retry', 'devalue'] },
  { format: ['esm', 'cjs'], entry: declarations, dts: { only: true } },
])
