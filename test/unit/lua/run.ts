import { onTestFinished } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { Wire } from '../../compat/rig/wire.js'

/** A fresh engine for the running test. An error reply is given as an `Error`, not thrown. */
export async function startScripting(config = {}) {
  const engine = await createEngine(config)
  onTestFinished(() => engine.close())
  const wire = new Wire(engine.openStream())
  return {
    call: (...argv) => wire.call(...argv),
    run: (script, ...args) => wire.call('EVAL', script, 0, ...args),
  }
}
