import { LRUCache } from 'lru-cache'
import { badArgument } from '../../base/arguments.js'

export const CALENDAR_UNITS = ['day', 'month'] as const

export type CalendarUnit = (typeof CALENDAR_UNITS)[number]

/** No time zone is further from UTC. */
const MOST_OFFSET_SECONDS = 16 * 3600
const MOST_CALENDARS = 1000

/** The days or months of a time zone. Redis knows no zones, so a script is given the boundaries near its time. */
export class Calendar {
  private readonly format: Intl.DateTimeFormat
  private boundaries: readonly number[] = []

  constructor(
    private readonly unit: CalendarUnit,
    timeZone: string,
  ) {
    this.format = new Intl.DateTimeFormat('en-US', {
      timeZone,
      year: 'numeric',
      month: 'numeric',
      day: 'numeric',
    })
  }

  /** When the period before that of `time` starts, and the three after it. All in Unix ms. */
  boundariesAround(time: number): readonly number[] {
    if (time >= this.boundaries[1]! && time < this.boundaries[2]!) return this.boundaries
    const today = new Date(this.dateAt(time))
    const [year, month, day] = [today.getUTCFullYear(), today.getUTCMonth(), today.getUTCDate()]
    const firstDateOf = (step: number) =>
      this.unit === 'day' ? Date.UTC(year, month, day + step) : Date.UTC(year, month + step, 1)
    // A zone that crosses the date line skips a day, whose start is then that of the next.
    return (this.boundaries = [-1, 0, 1, 2].map((step) => this.startOf(firstDateOf(step))))
  }

  /** The local date, as its midnight in UTC. */
  private dateAt(time: number): number {
    const parts = this.format.formatToParts(time)
    const part = (name: string) => Number(parts.find(({ type }) => type === name)!.value)
    return Date.UTC(part('year'), part('month') - 1, part('day'))
  }

  // Searched for, since a day on which the clocks change may have no midnight, or two.
  private startOf(date: number): number {
    let [before, from] = [date / 1000 - MOST_OFFSET_SECONDS, date / 1000 + MOST_OFFSET_SECONDS]
    while (from - before > 1) {
      const middle = Math.floor((before + from) / 2)
      if (this.dateAt(middle * 1000) < date) before = middle
      else from = middle
    }
    return from * 1000
  }
}

// A rule may be given anew for each request, and a formatter is slow to make.
const calendars = new LRUCache<string, Calendar>({ max: MOST_CALENDARS })

export function calendarOf(unit: CalendarUnit, timeZone: unknown = 'UTC'): Calendar {
  const refuse = () =>
    badArgument('timeZone', "the name of an IANA time zone, such as 'Europe/Berlin'", timeZone)
  if (typeof timeZone !== 'string') throw refuse()
  const id = `${unit} ${timeZone}`
  try {
    if (!calendars.has(id)) calendars.set(id, new Calendar(unit, timeZone))
  } catch {
    throw refuse()
  }
  return calendars.get(id)!
}
