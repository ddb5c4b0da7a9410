/** Milliseconds in the upper 64 bits and the sequence number in the lower, so ids compare and count as numbers. */
export type StreamId = bigint

export const MAX_ID_PART = (1n << 64n) - 1n
export const MAX_ID: StreamId = (1n << 128n) - 1n

export const streamId = (milliseconds: bigint, sequence: bigint): StreamId => (milliseconds << 64n) | sequence
export const millisecondsOf = (id: StreamId): bigint => id >> 64n
export const sequenceOf = (id: StreamId): bigint => id & MAX_ID_PART
export const formatId = (id: StreamId): string => `${millisecondsOf(id)}-${sequenceOf(id)}`
