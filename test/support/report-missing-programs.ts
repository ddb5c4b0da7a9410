import { has, PROGRAMS } from './programs.js'

export default function reportMissingPrograms() {
  const report = Object.entries(PROGRAMS)
    .filter(([name]) => !has(name))
    .map(([name, tests]) => `No ${name} on this machine. Left out: ${tests}.`)
    .join('\n')
  if (report === '') return undefined
  if (process.env.HOLDFAST_REQUIRE_ALL) throw new Error(report)
  return () => console.warn(report)
}
