import fc from 'fast-check'
import { expect, test } from 'vitest'
import { FrameSplitter, wordsOf } from '../../../src/testing/frames.js'

const FRAMES = [
  '+OK\r\n',
  '-ERR no\r\n',
  ':12\r\n',
  '$-1\r\n',
  '*-1\r\n',
  '*0\r\n',
  '_\r\n',
  '$0\r\n\r\n',
  '$7\r\n*2\r\n\xff\r\n\r\n',
  '=7\r\ntxt:a\r\n\r\n',
  '*2\r\n*1\r\n:1\r\n$1\r\na\r\n',
  '%1\r\n+key\r\n~2\r\n#t\r\n,1.5\r\n',
  '|1\r\n+ttl\r\n:3\r\n+value\r\n',
  '>3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$0\r\n\r\n',
  'PING\r\n',
]

test('frames come out whole wherever the stream is cut', () => {
  const streams = fc.array(fc.constantFrom(...FRAMES))
  const property = fc.property(streams, fc.integer({ min: 1, max: 30 }), (frames, chunkLength) => {
    const splitter = new FrameSplitter()
    const chunks = frames.join('').match(new RegExp(`.{1,${chunkLength}}`, 'gs')) ?? []
    expect(chunks.flatMap((chunk) => splitter.split(chunk))).toEqual(frames)
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})

test.each([
  ['*3\r\n$3\r\nSET\r\n$0\r\n\r\n$4\r\n$1\r\n\r\n', ['SET', '', '$1\r\n']],
  ['get  key\r\n', ['get', 'key']],
  ['\r\n', []],
  ['*1\r\n$-5\r\n', []],
])('the request %j has the words %j', (frame, words) => {
  expect(wordsOf(frame)).toEqual(words)
})
