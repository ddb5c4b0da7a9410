import { defineConfig } from 'vitest/config'

export default defineConfig({
  // Node 20 has no `await using`, so it is compiled away.
  oxc: { target: 'node20' },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/report-missing-programs.ts', 'test/support/shared-servers.ts'],
    testTimeout: 30_000,
    hookTimeout: 30_000,
    // Most tests on real servers wait rather than compute.
    maxWorkers: 3,
    maxConcurrency: 10,
    // Tests cause outages by the hundred. The `warning` event still fires; only the printing is off.
    execArgv: ['--disable-warning=HOLDFAST_OUTAGE'],
  },
})
