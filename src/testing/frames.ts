const BLOBS = '$=!'
const LISTS = '*~>'
const CRLF_LENGTH = 2

/** Cuts a RESP2 or RESP3 stream into whole top-level values, without decoding them. Bytes are latin1 text. */
export class FrameSplitter {
  private frame = ''
  private line = ''
  private valuesOwed = 1
  private bytesOwed = 0

  /** The frames that this chunk completes. */
  split(chunk: string): string[] {
    const frames: string[] = []
    let start = 0
    let at = 0
    while (at < chunk.length) {
      at = this.bytesOwed > 0 ? this.skipBlob(chunk, at) : this.readLine(chunk, at)
      if (this.valuesOwed === 0 && this.bytesOwed === 0) {
        frames.push(this.frame + chunk.slice(start, at))
        this.frame = ''
        this.valuesOwed = 1
        start = at
      }
    }
    this.frame += chunk.slice(start)
    return frames
  }

  private skipBlob(chunk: string, at: number): number {
    const taken = Math.min(this.bytesOwed, chunk.length - at)
    this.bytesOwed -= taken
    return at + taken
  }

  private readLine(chunk: string, at: number): number {
    const end = chunk.indexOf('\n', at) + 1
    if (end === 0) {
      this.line += chunk.slice(at)
      return chunk.length
    }
    const line = this.line + chunk.slice(at, end)
    this.line = ''
    this.valuesOwed--

    const type = line.charAt(0)
    const size = parseInt(line.slice(1), 10)
    if (size >= 0) {
      if (BLOBS.includes(type)) this.bytesOwed = size + CRLF_LENGTH
      else if (LISTS.includes(type)) this.valuesOwed += size
      else if (type === '%') this.valuesOwed += 2 * size
      // An attribute is a map that stands before the value it describes.
      else if (type === '|') this.valuesOwed += 2 * size + 1
    }
    return end
  }
}

/** The words of a request frame. An inline command is split at spaces. */
export function wordsOf(frame: string): string[] {
  if (!frame.startsWith('*')) return frame.match(/\S+/g) ?? []
  const words: string[] = []
  let at = frame.indexOf('\n') + 1
  while (frame[at] === '$') {
    const start = frame.indexOf('\n', at) + 1
    const size = parseInt(frame.slice(at + 1, start), 10)
    if (!(size >= 0)) break
    words.push(frame.slice(start, start + size))
    at = start + size + CRLF_LENGTH
  }
  return words
}
