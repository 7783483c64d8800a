/** The routes for hotspots. */
import { get } from "./client";
import type { RecordPage, Scan } from "./types";

export const recordsPath = (id: string) => `hotspots/${encodeURIComponent(id)}/records`;

export const hotspotApi = {
  scan: (filter: string, chosen: string | null) =>
    get<Scan>("hotspots", chosen ? `${filter}&chosen=${encodeURIComponent(chosen.slice(0, 100))}` : filter),
  records: (id: string, filter: string, offset: number, limit: number) =>
    get<RecordPage>(recordsPath(id), `${filter}&offset=${offset}&limit=${limit}`),
};
