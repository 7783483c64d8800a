/** Calculates what the timeline shows: its extent, totals and gaps in coverage. */
import type { KindCounts, Timeline } from "../api/types";
import { BUCKET, DAY, bucketEnd, bucketStart, lengthOf, type Span } from "../shared/time";
import { EVENT_KINDS, KINDS } from "../shared/vocabulary";
import type { State } from "../state/state";
import { earliestWindowStart, latestWindowEnd, windowSpan } from "../state/window";

const SHORTEST_EXTENT = 7 * DAY;
const DEFAULT_EXTENT = 28 * DAY;

export const eventCount = (counts: KindCounts) => EVENT_KINDS.reduce((sum, kind) => sum + counts[kind], 0);

export function totals({ buckets }: Timeline): KindCounts {
  const sums = KINDS.map((kind) => [kind, buckets.reduce((sum, bucket) => sum + bucket[kind], 0)]);
  return Object.fromEntries(sums);
}

/** Returns the span of time along the axis. It stays fixed while the window moves inside it. */
export function extentFor(state: State, previous: Span | null): Span {
  const window = windowSpan(state);
  const length = lengthOf(window);
  const edge = Math.max(latestWindowEnd(state, length), bucketEnd(window.end - 1));
  const stored = edge - Math.min(earliestWindowStart(state), bucketStart(window.start));
  const wanted = Math.max(Math.min(stored, Math.max(DEFAULT_EXTENT, 3 * length)), SHORTEST_EXTENT);
  if (window.start >= edge - wanted) return { start: bucketStart(edge - wanted), end: edge };

  const holdsWindow = previous && previous.start <= window.start && window.end <= previous.end;
  if (holdsWindow && lengthOf(previous) <= 2 * wanted) return previous;
  const end = Math.min(bucketEnd(window.end + (wanted - length) / 2), edge);
  return { start: bucketStart(end - wanted), end };
}

/** Returns the parts of a span that no source covered. */
export function gapsIn(span: Span, { covered }: Timeline): Span[] {
  const gaps: Span[] = [];
  let reached = span.start;
  for (const { start, end } of covered) {
    gaps.push({ start: reached, end: Math.min(Date.parse(start), span.end) });
    reached = Math.max(reached, Date.parse(end));
  }
  gaps.push({ start: reached, end: span.end });
  return gaps.filter((gap) => gap.start < gap.end);
}

/** Returns the parts of a span that one feed missed, whatever the others covered. */
export function lapsesIn(span: Span, { lapses }: Timeline): (Span & { feed: string })[] {
  return lapses
    .map(({ feed, start, end }) => ({
      feed,
      start: Math.max(Date.parse(start), span.start),
      end: Math.min(Date.parse(end), span.end),
    }))
    .filter((lapse) => lapse.start < lapse.end);
}

/** Gives runs of attention counts. A covered bucket with no records is zero; an uncovered one ends a run. */
export function attentionRuns(
  extent: Span,
  { buckets, covered }: Timeline,
): { start: number; counts: number[] }[] {
  const known = new Map<number, number>();
  for (const span of covered) {
    const end = Math.min(Date.parse(span.end), extent.end);
    for (let at = bucketStart(Math.max(Date.parse(span.start), extent.start)); at < end; at += BUCKET)
      known.set(at, 0);
  }
  for (const bucket of buckets) known.set(Date.parse(bucket.start), bucket.news_attention);

  const runs: { start: number; counts: number[] }[] = [];
  for (const [start, count] of [...known].sort(([a], [b]) => a - b)) {
    if (known.has(start - BUCKET)) runs.at(-1)!.counts.push(count);
    else runs.push({ start, counts: [count] });
  }
  return runs;
}
