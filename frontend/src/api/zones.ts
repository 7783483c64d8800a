/** The routes for zones and their alerts' targets. */
import { get, request, send } from "./client";
import type { Target, Zone, ZoneChoices, Zones } from "./types";

/** The fields that a request may set. An empty list of categories, kinds or sources allows them all. */
export type ZoneFields = Omit<Zone["properties"], "id" | "description" | "created_at" | "feeds">;

const at = (id: string) => `zones/${encodeURIComponent(id)}`;

export const zoneApi = {
  zones: async () => (await get<Zones>("zones")).features,
  choices: () => get<ZoneChoices>("zones/choices"),
  targets: () => get<Target[]>("targets"),
  add: (fields: Partial<ZoneFields>) => send<Zone>("POST", "zones", fields),
  edit: (id: string, fields: Partial<ZoneFields>) => send<Zone>("PATCH", at(id), fields),
  remove: (id: string) => request<void>(`api/v1/${at(id)}`, { method: "DELETE" }),
};
