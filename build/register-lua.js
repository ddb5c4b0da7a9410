// For running the source without a build: `tsx --import ./build/register-lua.js FILE`.
import { register } from 'node:module'

register('./lua.js', import.meta.url)
