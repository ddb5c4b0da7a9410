import { type Arguments, badArgument, int32At, integerAt, stringAt } from '../runtime/arguments.js'
import { spend } from '../runtime/budget.js'
import { callFrom, first } from '../runtime/calls.js'
import { index } from '../runtime/operators.js'
import { fail, NATIVE } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { TextBuilder } from '../runtime/text-builder.js'
import {
  asString,
  isTruthy,
  type LuaFunction,
  NO_RESULTS,
  type Results,
  typeName,
  untilZeroByte,
} from '../runtime/values.js'
import { Matcher, NO_MATCH } from './matcher.js'

const SPECIALS = /[\^$*+?.([%-]/
const LONGEST_NEEDLE_AT_ONCE = 64

/** A position in a string of `length` bytes, counted from 1, or from the end if negative. */
export function absolutePosition(position: number, length: number): number {
  return position < 0 ? Math.max(0, position + length + 1) : position
}

function startOffset(args: Arguments, subject: string): number {
  const position = absolutePosition(integerAt(args, 2, 1), subject.length)
  return Math.max(0, Math.min(position - 1, subject.length))
}

function anchoredMatcher(subject: string, pattern: string) {
  const isAnchored = pattern.startsWith('^')
  return { isAnchored, matcher: new Matcher(subject, isAnchored ? pattern.slice(1) : pattern) }
}

function search(args: Arguments, report: (matcher: Matcher, start: number, end: number) => Results): Results {
  const subject = stringAt(args, 0)
  const { isAnchored, matcher } = anchoredMatcher(subject, stringAt(args, 1))
  for (let start = startOffset(args, subject); start <= subject.length; start++) {
    const end = matcher.matchAt(start)
    if (end !== NO_MATCH) return report(matcher, start, end)
    if (isAnchored) break
  }
  return undefined
}

/** `indexOf` alone can take the product of the two lengths, with no chance to stop it. */
function findPlain(subject: string, needle: string, from: number): number {
  const head = needle.slice(0, LONGEST_NEEDLE_AT_ONCE)
  let start = subject.indexOf(head, from)
  while (start >= 0 && !subject.startsWith(needle, start)) {
    spend(needle.length >> 6)
    start = subject.indexOf(head, start + 1)
  }
  spend(((start < 0 ? subject.length : start) - from) >> 6)
  return start
}

export function find(...args: Arguments): Results {
  const subject = stringAt(args, 0)
  const pattern = stringAt(args, 1)
  if (!isTruthy(args[3]) && SPECIALS.test(untilZeroByte(pattern))) {
    return search(args, (matcher, start, end) => [start + 1, end, ...matcher.allCaptures(start, end)])
  }
  const start = findPlain(subject, pattern, startOffset(args, subject))
  return start < 0 ? undefined : [start + 1, start + pattern.length]
}

export function match(...args: Arguments): Results {
  return search(args, (matcher, start, end) => matcher.capturesOrWhole(start, end))
}

export function gmatch(...args: Arguments): LuaFunction {
  const subject = stringAt(args, 0)
  const matcher = new Matcher(subject, stringAt(args, 1))
  let from = 0
  return () => {
    for (let start = from; start <= subject.length; start++) {
      const end = matcher.matchAt(start)
      if (end === NO_MATCH) continue
      from = Math.max(end, start + 1)
      return matcher.capturesOrWhole(start, end)
    }
    return NO_RESULTS
  }
}

export function gsub(...args: Arguments): Results {
  const subject = stringAt(args, 0)
  const { isAnchored, matcher } = anchoredMatcher(subject, stringAt(args, 1))
  const most = int32At(args, 3, subject.length + 1)
  const result = new TextBuilder()
  const replace = replacerOf(args, subject, matcher, result)
  let count = 0
  let copied = 0
  for (let start = 0; count < most && start <= subject.length;) {
    const end = matcher.matchAt(start)
    if (end !== NO_MATCH) {
      count++
      result.add(subject.slice(copied, start))
      replace(start, end)
      copied = end
    }
    if (isAnchored) break
    start = Math.max(end, start + 1)
  }
  result.add(subject.slice(copied))
  return [result.finish(), count]
}

function replacerOf(args: Arguments, subject: string, matcher: Matcher, result: TextBuilder) {
  const replacement = args[2]
  if (typeof replacement === 'function' || replacement instanceof LuaTable) {
    return (start: number, end: number) => {
      const value =
        typeof replacement === 'function'
          ? first(callFrom(NATIVE, replacement, ...matcher.capturesOrWhole(start, end)))
          : index(replacement, matcher.capture(0, start, end), NATIVE)
      const text = isTruthy(value) ? asString(value) : subject.slice(start, end)
      result.add(text ?? fail(`invalid replacement value (a ${typeName(value)})`))
    }
  }
  const template = asString(replacement) ?? badArgument(2, 'string/function/table expected')
  return (start: number, end: number) => {
    let copied = 0
    for (let escape; (escape = template.indexOf('%', copied)) >= 0; copied = escape + 2) {
      // After a last `%`, Lua reads the zero byte that ends the string.
      const symbol = template[escape + 1] ?? '\0'
      result.add(template.slice(copied, escape))
      if (symbol < '0' || symbol > '9') result.add(symbol)
      else if (symbol === '0') result.add(subject.slice(start, end))
      else result.add(asString(matcher.capture(Number(symbol) - 1, start, end)) ?? '')
    }
    result.add(template.slice(copied))
  }
}
