import { MAX_STRING_BYTES, outOfMemory, reserve, spend } from './budget.js'

// V8 ends the process when an array grows much past this.
const MAX_PIECES = 2 ** 25

/** A table for `addEscaped`. */
export function escapeTable(escape: (character: string) => string | undefined): (string | undefined)[] {
  return Array.from({ length: 256 }, (_, byte) => escape(String.fromCharCode(byte)))
}

/** Collects the pieces of a string, within the budget. */
export class TextBuilder {
  private readonly pieces: string[] = []
  length = 0

  add(piece: string): void {
    spend(1)
    this.length += piece.length
    if (this.length > MAX_STRING_BYTES || this.pieces.push(piece) > MAX_PIECES) outOfMemory()
  }

  /** Adds `text` with each byte replaced by its entry in `escapes`, if it has one. */
  addEscaped(text: string, escapes: readonly (string | undefined)[]): void {
    let copied = 0
    for (let at = 0; at < text.length; at++) {
      const escape = escapes[text.charCodeAt(at)]
      if (escape === undefined) continue
      this.add(text.slice(copied, at) + escape)
      copied = at + 1
    }
    spend(text.length >> 4)
    this.add(text.slice(copied))
  }

  finish(): string {
    reserve(this.length)
    return this.pieces.join('')
  }
}
