import { has, isRedis, PROGRAMS } from './programs.js'

export default function reportMissingPrograms() {
  const report = Object.entries(PROGRAMS)
    .filter(([name]) => !has(name))
    .map(([name, tests]) => `No ${name} on this machine. Left out: ${tests}.`)
    .join('\n')
  if (report !== '' && process.env.HOLDFAST_REQUIRE_ALL) throw new Error(report)
  // No one run has both versions, so this fails none. `.ci/run` makes a run with 8.0.
  const later = isRedis('8.0') ? '' : 'No Redis 8.0 first on the PATH. Left out: test/compat/later.'
  const all = `${report}\n${later}`.trim()
  return all === '' ? undefined : () => console.warn(all)
}
