/** The dialog in which the user names a table's columns and previews its first rows. */
import { asSentence, messageOf } from "../api/client";
import { tablesApi } from "../api/tables";
import type { IngestResult, PreviewRow, TableOutline, TablePreview, TableQuestion } from "../api/types";
import { byId, fill, html, type Child } from "../shared/dom";
import { countOf, formatCount } from "../shared/numbers";
import { formatTime } from "../shared/time";

const NO_COLUMN = "-";

/**
 * Shows the dialog until the file is loaded or skipped. Returns the result of each attempt, since
 * part of an archive may load before the rest.
 * `replacing` names the data set that the file is to take the place of.
 */
export function showTableDialog(
  file: File,
  question: TableQuestion,
  replacing?: string,
): Promise<IngestResult[]> {
  const dialog = byId<HTMLDialogElement>("table-dialog");
  const form = byId<HTMLFormElement>("table-form");
  const name = byId<HTMLInputElement>("table-name");
  const submit = byId<HTMLButtonElement>("table-submit");
  const skip = byId<HTMLButtonElement>("table-skip");
  // The server finds the other columns as the command would, also on sheets with other headers.
  const chosen = new Map<string, string>();
  let isNamed = replacing !== undefined;
  let previewing = new AbortController();

  function answers(): FormData {
    const body = new FormData(form);
    for (const [field, column] of chosen) body.append("column", column || `${field}=${NO_COLUMN}`);
    return body;
  }

  async function preview(): Promise<void> {
    previewing.abort();
    const { signal } = (previewing = new AbortController());
    const body = answers();
    if (!isNamed) body.delete("name"); // so that the server proposes the data set that the table belongs to
    byId("table-preview").ariaBusy = "true";
    const shown = await tablesApi.preview(file, body, signal).catch(messageOf);
    if (signal.aborted) return;
    byId("table-preview").ariaBusy = "false";
    if (typeof shown === "string") {
      fill(byId("table-preview"));
      showProblem(shown);
      return;
    }
    if (!isNamed && shown.name) name.value = shown.name;
    showPreview(shown);
  }

  form.reset();
  byId("table-file").textContent = file.name;
  offer("table-dates", false);
  offer("table-columns", question.table !== null);
  byId("table-replace").hidden = byId("table-update").hidden = true;
  if (question.table) offerColumns(question.table);
  if (replacing !== undefined) name.value = replacing;
  checkbox("table-replace").checked = replacing !== undefined;
  fill(byId("table-preview"), html("p", { class: "muted" }, "Reading the first rows…"));
  showUncertainty(question);
  dialog.showModal();
  let previewed = preview();

  name.oninput = () => (isNamed = true);
  form.onchange = ({ target }) => {
    if (target instanceof HTMLSelectElement) chosen.set(target.dataset.field ?? "", target.value);
    // Agreeing to overwrite one data set says nothing about another.
    if (target === name) checkbox("table-replace").checked = checkbox("table-update").checked = false;
    if (target === checkbox("table-replace")) isNamed = true;
    previewed = preview();
  };

  return new Promise((resolve) => {
    const results: IngestResult[] = [];
    dialog.onclose = () => {
      previewing.abort();
      resolve(results);
    };
    // Closing would not stop the import, only hide its result.
    dialog.oncancel = (event) => {
      if (submit.disabled) event.preventDefault();
    };
    skip.onclick = () => dialog.close();
    form.onsubmit = async (event) => {
      event.preventDefault();
      submit.disabled = skip.disabled = true;
      try {
        await previewed; // it may yet change the name
        const result = await tablesApi.ingest([file], answers());
        if (result.errors[0] && result.inserted + result.updated + result.duplicates === 0) {
          showProblem(result.errors[0]);
          return;
        }
        results.push(result);
        if (result.questions[0]) showUncertainty(result.questions[0]);
        else dialog.close();
      } catch (error) {
        showProblem(messageOf(error));
      } finally {
        submit.disabled = skip.disabled = false;
      }
    };
  });
}

const checkbox = (label: string) => byId(label).querySelector("input") as HTMLInputElement;

/** A disabled fieldset is neither checked nor sent. */
function offer(id: string, isOffered: boolean): void {
  const fields = byId<HTMLFieldSetElement>(id);
  fields.hidden = fields.disabled = !isOffered;
}

function offerColumns({ name, examples, columns }: TableOutline): void {
  byId<HTMLInputElement>("table-name").value = name;
  for (const select of byId("table-columns").querySelectorAll("select")) {
    const options = examples.map(([header, example]) =>
      html(
        "option",
        { value: `${select.dataset.field}=${header}` },
        example ? `${header} (${example})` : header,
      ),
    );
    fill(select, html("option", { value: "" }, select.required ? "Choose a column" : "None"), ...options);
  }
  selectColumns(columns);
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")];
  fill(byId("table-timezones"), ...zones.map((value) => html("option", { value })));
}

function selectColumns(columns: Record<string, string>): void {
  for (const select of byId("table-columns").querySelectorAll("select")) {
    const field = select.dataset.field ?? "";
    select.value = field in columns ? `${field}=${columns[field]}` : "";
  }
}

function showPreview(preview: TablePreview): void {
  showUncertainty(preview);
  if (preview.columns) selectColumns(preview.columns);
  const replace = byId("table-replace");
  const isReplacing = checkbox("table-replace").checked;
  replace.hidden = preview.stored === 0 && !isReplacing;
  const stored = preview.stored > 0 ? `its ${countOf(preview.stored, "record")}` : "its records";
  fill(replace.querySelector("span") as HTMLElement, `Replace ${stored} with this file`);
  byId("table-update").hidden = !preview.has_clash && !checkbox("table-update").checked;
  fill(byId("table-preview"), ...describePreview(preview, isReplacing));
}

function showUncertainty({ problem, unclear_date: date }: TableQuestion | TablePreview): void {
  showProblem(problem && asSentence(problem));
  if (date === null) return;
  offer("table-dates", true);
  byId("table-date").textContent = date;
}

function showProblem(text: string | null): void {
  const problem = byId("table-problem");
  problem.textContent = text;
  problem.hidden = text === null;
}

export function describePreview(preview: TablePreview, isReplacing: boolean): Child[] {
  if (preview.records + preview.failed === 0) return [];
  const failures = preview.failures.map(({ reason, raw_excerpt }) =>
    html("li", {}, `${reason}: `, html("code", {}, raw_excerpt)),
  );
  const headings = ["Time", "Place", "Title"].map((text) => html("th", { scope: "col" }, text));
  return [
    html("h3", {}, summary(preview, isReplacing)),
    preview.rows.length > 0 &&
      html(
        "table",
        {},
        html("thead", {}, html("tr", {}, ...headings)),
        html("tbody", {}, ...preview.rows.map(row)),
      ),
    failures.length > 0 && html("ul", { class: "table-failures" }, ...failures),
    ...preview.notes.map((note) => html("p", { class: "muted" }, note)),
  ];
}

function summary({ records, known, stored, failed }: TablePreview, isReplacing: boolean): string {
  const parts = [
    countOf(records, "record"),
    known > 0 && `${formatCount(known)} of them already stored or corrected`,
    failed > 0 && `${countOf(failed, "row")} that cannot be read`,
    isReplacing && stored > known && `${countOf(stored - known, "stored record")} to be removed`,
  ];
  return parts.filter(Boolean).join(", ");
}

function row(record: PreviewRow): HTMLElement {
  const cell = (text: string, detail: string | null) =>
    html("td", {}, text, detail && html("small", { class: "muted" }, detail));
  const position = `${record.lat.toFixed(4)}, ${record.lon.toFixed(4)} · ${record.location_precision}`;
  return html(
    "tr",
    {},
    cell(formatTime(Date.parse(record.ts_utc)), record.local_zone && `read as ${record.local_zone}`),
    cell(record.place, position),
    cell(record.headline ?? "–", record.kind.replace("_", " ")),
  );
}
