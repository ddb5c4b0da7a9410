/** The release of Redis whose behaviour the engine has. */
export const REDIS_VERSION = '7.0.15'

/** A test keeps this equal to the version in package.json. */
export const HOLDFAST_VERSION = '0.2.0'
