import { defineConfig } from 'vitest/config'
import { luaForVite } from '../../build/lua.js'

export default defineConfig({
  plugins: [luaForVite],
  test: {
    include: ['test/package/*.registry.ts'],
    testTimeout: 120_000,
    hookTimeout: 600_000,
    maxWorkers: 2,
  },
})
