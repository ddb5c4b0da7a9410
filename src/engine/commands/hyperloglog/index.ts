export * from './counting.js'
export * from './debugging.js'
