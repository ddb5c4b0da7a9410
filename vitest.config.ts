import { defineConfig } from 'vitest/config'
import { luaForVite } from './build/lua.js'

const CONTRACT_TESTS = 'test/contract/**/*.test.ts'
/** Not heap-guards, which mocks a module and so needs a worker of its own. */
const ENGINE_TESTS = [
  'test/compat/**/*.test.ts',
  'test/unit/{engine,lua,persistence,rdb,server}/**/!(heap-guards).test.ts',
]
/** Left to `npm run test:slow`, so that `npm test` stays under five minutes. */
const SLOW_TESTS = ['test/**/*.slow.test.ts', 'test/simulation/broken/*.test.ts']

const project = (options) => ({
  // Node 20 has no `await using`, so it is compiled away.
  plugins: [luaForVite],
  oxc: { target: 'node20' },
  test: {
    testTimeout: 30_000,
    hookTimeout: 30_000,
    // Most tests on real servers wait rather than compute.
    maxWorkers: 3,
    maxConcurrency: 10,
    // Tests cause outages by the hundred. The `warning` event still fires; only the printing is off.
    execArgv: ['--disable-warning=HOLDFAST_OUTAGE'],
    ...options,
  },
})

const USUAL = [
  // Each test cleans up after itself, so the files share workers and the engine is not loaded for every one.
  project({ name: 'contract', include: [CONTRACT_TESTS], exclude: SLOW_TESTS, isolate: false }),
  project({ name: 'engine', include: ENGINE_TESTS, exclude: SLOW_TESTS, isolate: false }),
  project({
    name: 'other',
    include: ['test/**/*.test.ts'],
    exclude: [CONTRACT_TESTS, ...ENGINE_TESTS, ...SLOW_TESTS, '**/node_modules'],
  }),
]

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: ['test/support/report-missing-programs.ts', 'test/support/shared-servers.ts'],
    projects: mode === 'slow' ? [project({ name: 'slow', include: SLOW_TESTS })] : USUAL,
  },
}))
