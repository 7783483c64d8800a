/** Times are epoch milliseconds, shown in UTC; spans are half-open. */

export interface Span {
  start: number;
  end: number;
}

export const HOUR = 3_600_000;
export const BUCKET = 6 * HOUR;
export const DAY = 24 * HOUR;

export const bucketStart = (time: number) => Math.floor(time / BUCKET) * BUCKET;
export const bucketEnd = (time: number) => bucketStart(time) + BUCKET;
export const lengthOf = (span: Span) => span.end - span.start;

export const toIso = (time: number) => new Date(time).toISOString().replace(".000Z", "Z");

/** Formats a time as people type it: "2025-01-03 12:00". */
export const toTyped = (time: number) => toIso(time).slice(0, 16).replace("T", " ");

/** Reads a date with an optional time and offset. Without an offset it is UTC, never local time. */
export function parseTime(text: string): number | null {
  const match = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d:\d\d(?::\d\d)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text.trim());
  if (!match) return null;
  const [, day = "", clock = "00:00", offset = "Z"] = match;
  const time = Date.parse(`${day}T${clock}${offset}`);
  // Date.parse rolls 30 February over into March.
  return Number.isNaN(time) || !toIso(Date.parse(day)).startsWith(day) ? null : time;
}

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const month = (time: number) => MONTHS[new Date(time).getUTCMonth()];
const year = (time: number) => new Date(time).getUTCFullYear();

export const formatClock = (time: number) => toIso(time).slice(11, 16);
export const formatDay = (time: number) => `${new Date(time).getUTCDate()} ${month(time)}`;
export const formatDate = (time: number) => `${formatDay(time)} ${year(time)}`;
export const formatTime = (time: number) => `${formatDate(time)}, ${formatClock(time)} UTC`;

export function formatSpan({ start, end }: Span): string {
  const from = year(start) === year(end) ? formatDay(start) : formatDate(start);
  return `${from} ${formatClock(start)} – ${formatDate(end)} ${formatClock(end)} UTC`;
}
