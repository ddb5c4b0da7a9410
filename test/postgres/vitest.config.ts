import { defineConfig } from 'vitest/config'
import { luaForVite } from '../../build/lua.js'

export default defineConfig({
  plugins: [luaForVite],
  oxc: { target: 'node20' },
  test: {
    include: ['test/postgres/*.slow.ts'],
    globalSetup: ['test/support/report-missing-programs.ts', 'test/support/shared-servers.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
    execArgv: ['--disable-warning=HOLDFAST_OUTAGE'],
  },
})
