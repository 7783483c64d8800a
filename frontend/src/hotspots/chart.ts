/** The chart of a hotspot's reports against its usual range. */
import type { Hotspot } from "../api/types";
import { svg } from "../shared/dom";
import { largest } from "../shared/numbers";

const HEIGHT = 100;
/** The least height of a bar, so that one report still shows beside a peak of hundreds. */
const LOWEST_BAR = 2;

export const peakOf = (values: (number | null)[]) => largest(values.map((value) => value ?? 0));

/** Draws reports as bars over a band for the usual range. Only the newest `steps` are drawn. */
export function chart({ series, start, end }: Hotspot, steps = Infinity): SVGElement {
  const first = Math.max(series.observed.length - steps, 0);
  const indexes = [...series.observed.keys()].slice(first);
  const top = Math.max(peakOf(series.observed.slice(first)), peakOf(series.high.slice(first)), 1);
  const y = (count: number) => (HEIGHT * (1 - count / top)).toFixed(1);
  const indexAt = (time: string) => (Date.parse(time) - Date.parse(series.start)) / 1000 / series.step;
  const isHot = (n: number) => n + 1 > indexAt(start) && n < indexAt(end);

  const path = (name: string, piece: (n: number) => string | false) =>
    svg("path", { class: name, d: indexes.map((n) => piece(n) || "").join("") });
  const bar = (n: number) => {
    const count = series.observed[n];
    return !!count && `M${n + 0.12} ${HEIGHT}h.76V${Math.min(+y(count), HEIGHT - LOWEST_BAR)}h-.76z`;
  };
  const band = (n: number) => {
    const [low, high] = [series.low[n], series.high[n]];
    return low != null && high != null && `M${n} ${y(low)}h1V${y(high)}h-1z`;
  };
  const expected = (n: number) => {
    const joint = n === first || series.expected[n - 1] == null ? "M" : "L";
    return series.expected[n] != null && `${joint}${n} ${y(series.expected[n])}h1`;
  };
  return svg(
    "svg",
    {
      class: "trend",
      viewBox: `${first} 0 ${indexes.length} ${HEIGHT}`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    },
    path("trend-band", band),
    path("trend-gap", (n) => series.observed[n] === null && `M${n} ${HEIGHT}h1`),
    path("trend-before", (n) => !isHot(n) && bar(n)),
    path("trend-hot", (n) => isHot(n) && bar(n)),
    path("trend-expected", expected),
  );
}
