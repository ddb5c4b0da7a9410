/** How many of the indexes from 0 to `length - 1` pass `test`, given that those which pass come first. */
export function countLeading(length: number, test: (index: number) => boolean): number {
  let low = 0
  let high = length
  while (low < high) {
    const middle = (low + high) >>> 1
    if (test(middle)) low = middle + 1
    else high = middle
  }
  return low
}
