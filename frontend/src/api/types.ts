/** The shapes of `api/v1`. Times are ISO 8601, ids decimal strings, cells hexadecimal strings. */

export type EventKind = "conflict" | "protest" | "disruption" | "other";
export type Kind = EventKind | "news_attention";
export type Precision = "country" | "admin1" | "city" | "exact";
export type HeatMode = "events" | "attention" | "outlets" | "divergence";
export type Bbox = [west: number, south: number, east: number, north: number];
export type KindCounts = Record<Kind, number>;

export interface Position {
  lat: number;
  lon: number;
}

export interface Feed {
  title: string;
  enabled: boolean;
  state: string;
  progress: { done: number; total: number } | null;
}

export interface Status {
  demo: boolean;
  offline: boolean;
  paused: boolean;
  unreachable: boolean;
  records: number;
  first: string | null;
  last: string | null;
  revision: number;
  feeds: Feed[];
}

export interface ThemeCount {
  theme: string;
  count: number;
}

export interface Meta {
  themes: ThemeCount[];
  sources: { source: string; title: string; count: number }[];
}

export interface BusyPlace extends Position {
  cell: string | null;
  area: string | null;
  name: string;
  value: number;
}

export interface Heat {
  cells: { cell: string; value: number | null; focus: string }[];
  areas: {
    id: string;
    name: string;
    precision: "country" | "admin1";
    value: number;
    /** How much of `value` is weather alerts that cover only this ground. */
    alerted?: { value: number; geometry: GeoJSON.MultiPolygon };
  }[];
  /** By state. The geometry is null if it is not known where in the state they apply. */
  alerts: { id: string; name: string; count: number; geometry: GeoJSON.MultiPolygon | null }[];
  busiest: BusyPlace[];
}

/** Columns of equal length; `time` is in epoch seconds. */
export interface MarkerColumns {
  total: number;
  id: string[];
  lat: number[];
  lon: number[];
  kind: Kind[];
  source: string[];
  severity: (number | null)[];
  precision: Precision[];
  time: number[];
}

export interface Timeline {
  buckets: ({ start: string } & KindCounts)[];
  covered: { start: string; end: string }[];
  lapses: { feed: string; start: string; end: string }[];
}

export interface Scores {
  attention: number;
  unrest: number;
  spike: number;
  combined: number;
  cold_start: boolean;
  baseline: number;
}

interface RecordSummary {
  id: string;
  headline: string | null;
  kind: Kind;
  source: string;
  location_precision: Precision;
  ts_utc: string;
  article_count: number;
}

export interface Headline extends RecordSummary {
  url: string | null;
  outlet: string | null;
}

export interface EventRecord extends RecordSummary {
  severity: number | null;
  urls: string[];
  outlet_domains: string[];
}

export interface SparkSlot {
  start: string;
  event_count: number;
  attention_count: number;
  baseline: number | null;
}

export interface PlaceReport extends Position {
  name: string;
  country: string | null;
  counts: Partial<KindCounts>;
  sources: Record<string, number>;
  outlets: number;
  mean_confidence: number | null;
  coarse_share: number | null;
  themes: ThemeCount[];
  headlines: Headline[];
  scores: Scores | null;
  sparkline: SparkSlot[];
}

export interface RecordPage {
  total: number;
  rows: EventRecord[];
}

export interface Place extends Position {
  name: string;
  context: string;
  type: "country" | "region" | "city";
  area: string | null;
  bbox: Bbox | null;
}

export interface Settings {
  paused: boolean;
  retention_days: number;
  basemap_url: string;
  basemap_credit: string;
  last_view: string;
}

export type Moment = "now" | "today" | "upcoming" | "all";

export interface CityProfile {
  name: string;
  timezone: string;
  bounds: Bbox;
  counts: { street: number };
}

export interface City extends CityProfile {
  title: string;
  /** How many incidents it has today. */
  today: number;
}

export type NamedFeatures = GeoJSON.FeatureCollection<GeoJSON.Geometry, { name: string; class: string }>;

export interface ShapeFacts {
  feature_type?: string;
  label: string;
  /** Its own periods, as JSON. */
  timespans: string;
  quality: number;
  uncertain: boolean;
  width_m?: number;
}

export type Geocoded = GeoJSON.Feature<
  GeoJSON.Geometry | null,
  ShapeFacts & { places: string[]; reason: string | null }
>;

/** What a map needs of a notice or an incident. */
export interface Drawable {
  id: string;
  status: "active" | "cancelled" | "postponed" | "reopened" | "withdrawn";
  categories: string[];
  city_wide: boolean;
  geojson: GeoJSON.FeatureCollection<GeoJSON.Geometry, ShapeFacts> | null;
}

export interface Period {
  start: string;
  /** Null is an open end: until further notice or, with `stale_at`, merely not stated. */
  end: string | null;
  /** From then on it has probably ended, though nobody has said so. */
  stale_at?: string | null;
}

export interface Incident extends Drawable {
  city: string;
  title: string;
  periods: Period[];
  timespan_start: string;
  /** The status, or a kind of active: "rescheduled" or "partly_cancelled". */
  status_detail: string;
  quality: number;
  notice_count: number;
}

export interface Pasted {
  text: string;
  published: string | null;
  revises: string | null;
}

export interface AddedNotices {
  notices: {
    id: string;
    city: string;
    incident_id: string | null;
    review: string[];
    outcome: "added" | "revised" | "already_there" | "outdated";
    changes: { text: string }[];
    revises: string[];
  }[];
  errors: string[];
}

/** Null hands a field back to the reader. */
export interface Correction {
  places?: (string | object)[] | null;
  periods?: { start: string; end: string | null; place?: string }[] | null;
  status?: string | null;
  revises?: string;
  categories?: string[] | null;
  city_wide?: boolean | null;
  relevant?: boolean | null;
  reviewed?: boolean;
}
