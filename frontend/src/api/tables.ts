/** The routes that load files and remove the user's own data sets. */
import { request } from "./client";
import type { IngestResult, TablePreview } from "./types";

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
    request<unknown>(`api/v1/data-sets/${encodeURIComponent(name)}`, { method: "DELETE" }),
};
