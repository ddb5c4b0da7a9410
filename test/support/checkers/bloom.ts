/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key }) => key.includes(':bloom-recent:')

/** Whether it may stay for ever. */
export const mayPersist = ({ key }) => key.includes(':bloom:')
