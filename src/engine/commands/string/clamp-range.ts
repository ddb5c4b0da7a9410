/** The first and last position of a range in a string. Unlike in a list, an end before the start of it means 0. */
export function clampRange(start: number, end: number, length: number): [first: number, last: number] {
  const fromStart = (index: number) => (index < 0 ? Math.max(0, length + index) : index)
  return [fromStart(start), Math.min(fromStart(end), length - 1)]
}
