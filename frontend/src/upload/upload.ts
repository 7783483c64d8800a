/** Uploads files that are chosen with a button or dropped on the page. */
import { messageOf } from "../api/client";
import { tablesApi } from "../api/tables";
import type { IngestResult } from "../api/types";
import { byId } from "../shared/dom";
import { countOf, formatCount } from "../shared/numbers";
import { setToast, type Toast } from "../shared/toasts";
import { showTableDialog } from "./table-dialog";

const COUNTS = ["inserted", "updated", "duplicates", "skipped", "failed", "pruned"] as const;

export const chooseFiles = () => byId("upload-input").click();

export function describeIngest(result: IngestResult): Toast {
  const others = [
    [result.updated, "updated"],
    [result.duplicates, "already stored"],
    [result.skipped, "skipped on purpose"],
    [result.failed, "failed (see the ingest log)"],
    [result.pruned, "removed"],
  ] as const;
  const parts = others.filter(([count]) => count > 0).map(([count, what]) => `${formatCount(count)} ${what}`);
  return {
    text: `${[`${countOf(result.inserted, "record")} added`, ...parts].join(", ")}.`,
    details: [...result.errors, ...result.notes],
    tone: result.errors.length > 0 ? "warning" : undefined,
  };
}

/** Loads files. `replacing` names the data set that a table is to take the place of. */
export type Upload = (files: File[], replacing?: string) => void;

/** Takes files from every `[data-upload]` button and from a drop anywhere on the page. */
export function mountUpload(onIngested: (result: IngestResult) => void): Upload {
  async function upload(files: File[], replacing?: string): Promise<void> {
    setToast("upload", { text: `Reading ${countOf(files.length, "file")}…` });
    try {
      const result = await ingest(files, replacing);
      setToast("upload", describeIngest(result));
      onIngested(result);
    } catch (error) {
      setToast("upload", { text: messageOf(error), tone: "warning" });
    }
  }

  // One upload at a time, because they share the dialog.
  let queue = Promise.resolve();
  const enqueue: Upload = (files, replacing) => {
    if (files.length > 0) queue = queue.then(() => upload(files, replacing));
  };

  const input = byId<HTMLInputElement>("upload-input");
  input.addEventListener("change", () => {
    enqueue([...(input.files ?? [])]);
    input.value = ""; // Otherwise the same file could not be chosen twice.
  });
  for (const opener of document.querySelectorAll("[data-upload]"))
    opener.addEventListener("click", chooseFiles);
  acceptDrops(enqueue);
  return enqueue;
}

/** Loads files. Known formats load at once; each of the user's own tables goes through the dialog. */
async function ingest(files: File[], replacing?: string): Promise<IngestResult> {
  const first = await tablesApi.ingest(files);
  const results = [first];
  for (const [number, file] of files.entries()) {
    const question = first.questions.find((each) => each.upload === number);
    if (!question) continue;
    setToast("upload", null);
    const tries = await showTableDialog(file, question, replacing);
    results.push(...tries);
    if (tries.at(-1)?.questions.length !== 0) first.errors.push(`${file.name}: skipped`);
  }
  return results.reduce(combined);
}

function combined(a: IngestResult, b: IngestResult): IngestResult {
  const sum = { ...a, errors: [...a.errors, ...b.errors], notes: [...a.notes, ...b.notes] };
  for (const count of COUNTS) sum[count] += b[count];
  const times = [a.first, a.last, b.first, b.last].filter((time) => time !== null).sort();
  return { ...sum, first: times[0] ?? null, last: times.at(-1) ?? null };
}

export function acceptDrops(onFiles: (files: File[]) => void): void {
  const target = byId("drop-target");
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    target.hidden = false;
  });
  target.addEventListener("dragleave", () => (target.hidden = true));
  addEventListener("drop", (event) => {
    target.hidden = true;
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    onFiles([...event.dataTransfer.files]);
  });
}
