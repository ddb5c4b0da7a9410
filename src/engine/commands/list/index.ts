export * from './ends.js'
export * from './items.js'
export * from './move.js'
