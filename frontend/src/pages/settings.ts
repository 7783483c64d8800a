/** The Settings page: pausing, retention, export and the base map. */
import { api, get, messageOf, respond, send } from "../api/client";
import type { DueDeletion, Pruned, Settings } from "../api/types";
import { byId } from "../shared/dom";

/** Reports the work's outcome in the form's own `<output>`. */
async function attempt(form: HTMLFormElement, doing: string, work: Promise<string>): Promise<boolean> {
  const outcome = form.querySelector("output")!;
  const report = (text: string, isFault = false) => {
    outcome.value = text;
    outcome.classList.toggle("fault", isFault);
    return !isFault;
  };
  report(doing);
  return work.then(report, (error) => report(messageOf(error), true));
}

function save(form: HTMLFormElement, changes: Partial<Settings>): Promise<boolean> {
  const saved = api.saveSettings(changes).then(() => "Saved.");
  return attempt(form, "Saving…", saved);
}

/** Downloads the export. A plain link would show no progress on a big store, and would hide an error. */
async function downloadExport(): Promise<string> {
  const response = await respond("api/v1/export", { method: "POST" });
  const link = document.createElement("a");
  link.download =
    /filename="(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "export.zip";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return `Exported as ${link.download}.`;
}

/** Offers the deletion that waits to be confirmed, if there is one. */
async function showPendingDeletion(): Promise<void> {
  const box = byId("held-deletion");
  const due = await get<DueDeletion>("retention");
  box.hidden = !due?.is_held;
  if (!due?.is_held) {
    document.getElementById("retention-banner")?.remove();
    return;
  }
  box.querySelector("p")!.textContent = `${due.description} Nothing is deleted until you confirm it.`;
  box.querySelector("button")!.onclick = async () => {
    if (!confirm(`Delete ${due.records.toLocaleString("en")} records? This cannot be undone.`)) return;
    const deleted = send<Pruned>("POST", "retention/confirm", { records: due.records });
    const outcome = deleted.then(({ pruned }) => `Deleted ${pruned.toLocaleString("en")} records.`);
    await attempt(byId<HTMLFormElement>("retention"), "Deleting…", outcome);
    await showPendingDeletion();
  };
}

function onSubmit(
  id: string,
  handle: (form: HTMLFormElement, field: (name: string) => string) => void,
): void {
  const form = byId<HTMLFormElement>(id);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(form, (name) => String(new FormData(form).get(name) ?? "").trim());
  });
}

export function mountSettingsPage(): void {
  const paused = byId<HTMLInputElement>("paused");
  paused.addEventListener("change", async () => {
    if (!(await save(paused.form!, { paused: paused.checked }))) paused.checked = !paused.checked;
  });

  onSubmit("retention", (form, field) => {
    const days = Number(field("retention_days"));
    const warning = `From now on, delete records that are more than ${days} days older than the newest one?`;
    if (days === 0 || confirm(warning)) void save(form, { retention_days: days }).then(showPendingDeletion);
  });
  void showPendingDeletion();

  let exporting: Promise<unknown> | null = null;
  onSubmit("export", (form) => {
    exporting ??= attempt(form, "Exporting…", downloadExport()).then(() => (exporting = null));
  });

  onSubmit("basemap", (form, field) => {
    void save(form, { basemap_url: field("basemap_url"), basemap_credit: field("basemap_credit") });
  });
}
