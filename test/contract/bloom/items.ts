export const range = (count, prefix = 'item:') => Array.from({ length: count }, (_, index) => prefix + index)

export const shareOf = (answers) => answers.filter(Boolean).length / answers.length

/** A source that gives its items, then waits until the test lets it end. */
export function heldSource(items) {
  let release
  let onReached
  const released = new Promise((resolve) => (release = resolve))
  const reached = new Promise((resolve) => (onReached = resolve))
  async function* read() {
    yield* items
    onReached()
    await released
  }
  return Object.assign(read(), { reached, release })
}
