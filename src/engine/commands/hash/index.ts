export * from './expiry.js'
export * from './read.js'
export * from './write.js'
