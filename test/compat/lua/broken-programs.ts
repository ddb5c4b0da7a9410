import { programWriter } from './programs.js'

const TOKENS =
  `and break do else elseif end false for function if in local nil not or repeat return then until while
  + - * ^ # == ~= < = ( ) { } [ ] ; : , . .. ... [[ ]] [=[ ]=] -- --[[ " ' \\ \\300 a b 1 0x 1e .5 ~ !`.split(
    /\s+/,
  )

/** A few lines of a generated program, with pieces cut out and tokens and stray bytes put in. */
export function brokenProgram(g) {
  const noise = () => (g.chance(0.8) ? g.pick(...TOKENS, '\n', '\r') : String.fromCharCode(g.int(0, 255)))
  let source = g.chance(0.8) ? programWriter(g).block(g.int(0, 1)) : ''
  for (let edits = g.int(1, source === '' ? 8 : 2); edits > 0; edits--) {
    const at = g.int(0, source.length)
    source =
      source.slice(0, at) +
      g.pick('', ' ') +
      g.maybe(noise()) +
      g.pick('', ' ') +
      source.slice(at + g.pick(0, 0, 1, 4))
  }
  // A leading `#!` would be a shebang.
  return ` ${source}`
}
