/** Describes an incident's times in a few words, in its city's time zone. */
import type { Incident, Period, ShapeProperties } from "../api/types";
import { DAY, formatClock, formatDate, formatDay } from "../shared/time";

export const REFRESH_INTERVAL = 20_000;

/** Changes whenever a city's list and its open incident are due to load again, so that they load together. */
export const refreshTick = (now: number) => Math.floor(now / REFRESH_INTERVAL);

/** Shifts a time so that formatting it as UTC gives the local time in `timeZone`. */
export function wallClock(time: number, timeZone: string): number {
  return Date.parse(`${new Date(time).toLocaleString("sv", { timeZone }).replace(" ", "T")}Z`);
}

/** Does the same for a time from the server, which already has its city's offset. */
const parseWallClock = (time: string) => Date.parse(`${time.slice(0, 19)}Z`);

function nameDay(time: number, today: number): string {
  const days = Math.floor(time / DAY) - Math.floor(today / DAY);
  return (
    ["yesterday", "today", "tomorrow"][days + 1] ?? (Math.abs(days) < 180 ? formatDay : formatDate)(time)
  );
}

const endOf = ({ end }: Period) => (end === null ? Infinity : Date.parse(end));

/** Returns the current or next period, joined to any that follow without a break, or else the last. */
function periodAt(periods: Period[], now: number): Period | undefined {
  const [first, ...later] = periods.filter((period) => endOf(period) > now);
  const joined = (run: Period, next: Period) =>
    Date.parse(next.start) <= endOf(run) && endOf(next) > endOf(run) ? { ...next, start: run.start } : run;
  return first ? later.reduce(joined, first) : periods.at(-1);
}

/** Returns the periods of one of an incident's places, which may be fewer than the incident's. */
export function periodsOf(incident: Incident, place: ShapeProperties): Period[] {
  const own: Omit<Period, "stale_at">[] = JSON.parse(place.timespans);
  const stale_at = incident.periods.at(-1)?.stale_at ?? null;
  return own.length > 0 ? own.map((period) => ({ stale_at, ...period })) : incident.periods;
}

interface Timing {
  text: string;
  /** The sort key: current incidents first, then the soonest to begin, then the most recently ended. */
  order: [stage: number, time: number];
}

/** `today` is the city's wall clock at `now`. */
export function timingOf({ periods, status, timespan_start }: Incident, now: number, today: number): Timing {
  const period = periodAt(periods, now);
  if (!period) {
    const text = status === "postponed" ? "no new date" : "no time stated";
    return { text, order: [2, -Date.parse(timespan_start)] };
  }
  const at = (time: number, isEnd = false) =>
    time % DAY ? `${nameDay(time, today)} ${formatClock(time)}` : nameDay(time - Number(isEnd), today);
  const start = parseWallClock(period.start);
  const hasBegun = Date.parse(period.start) <= now;
  // A cancelled or postponed incident is not current, whatever its times say.
  const isOn = hasBegun && status === "active";

  if (period.end === null) {
    if (isOn && period.stale_at && Date.parse(period.stale_at) <= now)
      return { text: `began ${at(start)}, may be over`, order: [2, -start] };
    const ending = period.stale_at ? "no stated end" : "until further notice";
    if (isOn) return { text: `now, ${ending}`, order: [0, -start] };
    return { text: `from ${at(start)}, ${ending}`, order: [1, start] };
  }

  const end = parseWallClock(period.end);
  if (endOf(period) <= now) {
    const tookPlace = status === "active" || status === "reopened";
    return { text: tookPlace ? `ended ${at(end, true)}` : `was for ${at(start)}`, order: [2, -end] };
  }
  if (isOn) {
    const until = at(end, true)
      .replace(/^today$/, "midnight")
      .replace("today ", "");
    return { text: `now, until ${until}`, order: [0, -start] };
  }
  if (start % DAY === 0 && end - start === DAY) return { text: nameDay(start, today), order: [1, start] };
  const isShort = Math.floor(start / DAY) === Math.floor(end / DAY);
  const text = isShort
    ? `${nameDay(start, today)} ${formatClock(start)}–${formatClock(end)}`
    : `from ${at(start)}`;
  return { text, order: [1, start] };
}
