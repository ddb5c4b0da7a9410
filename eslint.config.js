import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import tseslint from 'typescript-eslint'

// The library and the engine meet only over RESP, so imports run one way within each half.
const mayImport = {
  base: [],
  client: ['base'],
  patterns: ['client', 'base'],
  http: ['patterns', 'client', 'base'],
  postgres: ['patterns', 'client', 'base'],
  engine: ['base'],
  server: ['engine', 'base'],
}
const layers = [...Object.keys(mayImport), 'nestjs', 'testing', 'telemetry', 'cli']

const layerRules = Object.entries(mayImport).map(([layer, allowed]) => {
  const forbidden = layers.filter((other) => other !== layer && !allowed.includes(other))
  const patterns = [
    {
      regex: `^(\\.\\./)+(${forbidden.join('|')})/`,
      message: `${layer}/ may import only from: ${allowed.join(', ') || 'itself'}.`,
    },
  ]
  if (layer === 'engine') {
    patterns.push({
      regex: '^node:(fs|net|tls|dns|http|child_process)',
      message: 'The engine does no I/O: that belongs in server/.',
    })
  }
  return { files: [`src/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } }
})

export default defineConfig(
  { ignores: ['dist', '**/node_modules'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
  },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  layerRules,
)
