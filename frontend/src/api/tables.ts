/** The routes that load files and remove the user's own data sets. */
import { request } from "./client";

export interface IngestResult {
  inserted: number;
  updated: number;
  duplicates: number;
  skipped: number;
  failed: number;
  pruned: number;
  errors: string[];
  notes: string[];
  first: string | null;
  last: string | null;
  questions: TableQuestion[];
}

export interface Doubt {
  problem: string | null;
  unclear_date: string | null;
}

export interface TableQuestion extends Doubt {
  upload: number;
  table: TableOutline | null;
}

export interface TableOutline {
  name: string;
  examples: [header: string, example: string][];
  columns: Record<string, string>;
}

export interface TablePreview extends Doubt {
  columns: Record<string, string> | null;
  has_clash: boolean;
  name: string | null;
  stored: number;
  records: number;
  known: number;
  failed: number;
  rows: PreviewRow[];
  failures: { reason: string; raw_excerpt: string }[];
  notes: string[];
}

export interface PreviewRow {
  ts_utc: string;
  local_zone: string | null;
  place: string;
  lat: number;
  lon: number;
  location_precision: string;
  kind: string;
  headline: string | null;
}

export const tablesApi = {
  ingest(files: File[], body = new FormData()) {
    body.set("ask", "true");
    for (const file of files) body.append("files", file);
    return request<IngestResult>("api/v1/ingest", { method: "POST", body });
  },
  preview(file: File, body: FormData, signal: AbortSignal) {
    body.set("files", file);
    return request<TablePreview>("api/v1/ingest/preview", { method: "POST", body, signal });
  },
  remove: (name: string) =>
    request<{ removed: number }>(`api/v1/data-sets/${encodeURIComponent(name)}`, { method: "DELETE" }),
};
