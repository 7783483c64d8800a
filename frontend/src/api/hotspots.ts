/** The routes for hotspots. */
import { get } from "./client";
import type { Bbox, Kind, Position, RecordPage } from "./types";

export type HotspotClass = "events" | "attention";

/** A value for each `step` seconds from `start`. Null where nothing was covered. */
export interface Series {
  start: string;
  step: number;
  observed: (number | null)[];
  expected: (number | null)[];
  low: (number | null)[];
  high: (number | null)[];
}

export interface Hotspot extends Position {
  id: string;
  place: string;
  country_iso: string;
  admin1: string | null;
  /** Only "cells" may be drawn at `lat` and `lon`. */
  level: "cells" | "admin1" | "country";
  area: string | null;
  bbox: Bbox;
  h3_cells: string[];
  class: HotspotClass;
  kinds: Kind[];
  themes: string[];
  start: string;
  end: string;
  observed: number;
  expected: number;
  p_value: number;
  sources: string[];
  /** The names of the user's tables among the sources. */
  data_sets: string[];
  publishers: number;
  records: number;
  summary: string;
  series: Series;
}

export interface Scan {
  end: string;
  false_discovery_rate: number;
  total: number;
  hotspots: Hotspot[];
  remarks: string[];
  /** The one asked for, which may rank below the listed ones or have a new id by now. */
  chosen?: Hotspot | null;
}

export const recordsPath = (id: string) => `hotspots/${encodeURIComponent(id)}/records`;

export const hotspotApi = {
  scan: (filter: string, chosen: string | null) =>
    get<Scan>("hotspots", chosen ? `${filter}&chosen=${encodeURIComponent(chosen.slice(0, 100))}` : filter),
  records: (id: string, filter: string, offset: number, limit: number) =>
    get<RecordPage>(recordsPath(id), `${filter}&offset=${offset}&limit=${limit}`),
};
