/** Groups records by position, because most providers put everything in a city on the same point. */
import { MercatorCoordinate } from "maplibre-gl";

import type { Kind, MarkerColumns, Position, Precision } from "../api/types";

interface MarkerRecord {
  id: string;
  kind: Kind;
  source: string;
  severity: number | null;
  precision: Precision;
  time: number;
}

export interface MarkerGroup extends Position {
  /** Web Mercator, 0 to 1. */
  x: number;
  y: number;
  /** Newest first. */
  records: MarkerRecord[];
}

const MERCATOR_LIMIT = 85.05;

export function groupByPosition(columns: MarkerColumns): MarkerGroup[] {
  const groups: MarkerGroup[] = [];
  const byLatitude = new Map<number, Map<number, MarkerGroup>>();
  columns.id.forEach((id, row) => {
    const [lat, lon] = [columns.lat[row]!, columns.lon[row]!];
    const parallel = byLatitude.get(lat) ?? new Map<number, MarkerGroup>();
    let group = parallel.get(lon);
    if (!group) {
      const drawnLat = Math.sign(lat) * Math.min(Math.abs(lat), MERCATOR_LIMIT);
      const { x, y } = MercatorCoordinate.fromLngLat([lon, drawnLat]);
      group = { lat, lon, x, y, records: [] };
      byLatitude.set(lat, parallel.set(lon, group));
      groups.push(group);
    }
    group.records.push({
      id,
      kind: columns.kind[row]!,
      source: columns.source[row]!,
      severity: columns.severity[row] ?? null,
      precision: columns.precision[row]!,
      time: columns.time[row]! * 1000,
    });
  });
  for (const group of groups) group.records.sort((a, b) => b.time - a.time);
  return groups;
}

export const northToSouth = (groups: MarkerGroup[]) => [...groups].sort((a, b) => a.y - b.y);

/** Counts the groups north of `y`, by binary search. */
function countNorthOf(groups: MarkerGroup[], y: number): number {
  let [low, high] = [0, groups.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (groups[middle]!.y < y) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Returns the nearest group within `reach` (Mercator units), on any copy of the world. Of groups too close
 * to tell apart, the one with the most records wins. `groups` must be sorted from north to south.
 */
export function markerGroupNear(
  groups: MarkerGroup[],
  to: { x: number; y: number },
  reach: number,
): MarkerGroup | null {
  const distance = ({ x, y }: MarkerGroup) =>
    Math.sqrt((x - to.x - Math.round(x - to.x)) ** 2 + (y - to.y) ** 2);
  const band = groups.slice(countNorthOf(groups, to.y - reach), countNorthOf(groups, to.y + reach));
  const near = band.filter((group) => distance(group) <= reach).sort((a, b) => distance(a) - distance(b));
  const [nearest] = near;
  if (!nearest) return null;
  return near
    .filter((group) => distance(group) - distance(nearest) < reach / 2)
    .reduce((a, b) => (b.records.length > a.records.length ? b : a));
}

/** Returns a group's symbols: one for each kind and source, with its highest severity and newest time. */
export function symbolsOf({ records }: MarkerGroup): MarkerRecord[] {
  if (records.length === 1) return records;
  const symbols = new Map<string, MarkerRecord>();
  for (const record of records) {
    const key = `${record.kind} ${record.source}`;
    const symbol = symbols.get(key);
    if (!symbol) symbols.set(key, { ...record });
    else if ((record.severity ?? 0) > (symbol.severity ?? 0)) symbol.severity = record.severity;
  }
  return [...symbols.values()].sort((a, b) => (b.severity ?? 0) - (a.severity ?? 0));
}
