/** The routes for zones and their alerts' targets. */
import { get, request, send } from "./client";
import type { Kind, Position } from "./types";

export type Area =
  | ({ type: "circle"; radius_m: number } & Position)
  | { type: "polygon"; geometry: GeoJSON.Geometry }
  | { type: "route"; geometry: GeoJSON.Geometry; width_m: number }
  | { type: "country"; country: string }
  | { type: "city"; city: string };

/** An empty list of categories, kinds or sources allows them all. */
export interface ZoneFields {
  name: string;
  area: Area;
  colour: string;
  topics: string[];
  categories: string[];
  kinds: Kind[];
  sources: string[];
  min_severity: number;
  min_reports: number;
  timezone: string;
  quiet_hours: string;
  targets: string[];
}

/** Its geometry is the ground that it covers; null for a country too small to have an outline. */
export type Zone = GeoJSON.Feature<GeoJSON.Geometry | null, ZoneFields & { id: string; description: string }>;

export interface Target {
  id: string;
  name: string;
  service: string;
}

const at = (id: string) => `zones/${encodeURIComponent(id)}`;

export const zoneApi = {
  zones: async () => (await get<{ features: Zone[] }>("zones")).features,
  choices: () => get<{ sources: string[] }>("zones/choices"),
  targets: () => get<Target[]>("targets"),
  add: (fields: Partial<ZoneFields>) => send<Zone>("POST", "zones", fields),
  edit: (id: string, fields: Partial<ZoneFields>) => send<Zone>("PATCH", at(id), fields),
  remove: (id: string) => request<void>(`api/v1/${at(id)}`, { method: "DELETE" }),
};
