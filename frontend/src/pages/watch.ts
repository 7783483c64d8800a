/** The Watch pages: the buttons on changes and sources, and the form that adds or edits a source. */
import { asSentence, messageOf, request, respond, withJson } from "../api/client";
import type { MonitorRun } from "../api/types";
import { byId, fill, html } from "../shared/dom";
import { refreshLiveParts } from "../shared/refresh";
import { clearError, reportError, setToast } from "../shared/toasts";
import { whileBusy } from "../shared/widgets";

const lines = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
const READERS: Record<string, (text: string) => unknown> = {
  ignore_lines: lines,
  roots: lines,
  interval_minutes: Number,
};
const DOUBLE_CLICK_MS = 500;
const REPOSITORY = /^([/~]|(ssh|git|file):|[\w.-]+@)|(\.git|\/\/github\.com\/[^/]+\/[^/]+)\/?$/;

/** A failed run has a line for each source. */
const report = (error: unknown) =>
  reportError(new Error(lines(messageOf(error)).map(describeRunError).join(" ")));
const describeRunError = (line: string) =>
  line.replace(/held until you answer: .*/, "it needs your answer, under Sources").replace(/\.?$/, ".");

async function call(url: string, init: RequestInit): Promise<void> {
  setToast("run", null);
  const { eventsCreated: count } = await request<Partial<MonitorRun>>(url, init);
  clearError();
  if (count !== undefined)
    setToast("run", { text: `The run found ${count || "no"} change${count === 1 ? "" : "s"}.` });
}

async function act(control: HTMLElement, asked = control.dataset): Promise<void> {
  const { url = "", method = "POST", confirm: question } = asked;
  if (question && !confirm(question)) return;
  const cards = () => [...document.querySelectorAll("#watched article")];
  const place = cards().findIndex((card) => card.contains(control));
  const toggle = control instanceof HTMLInputElement ? control : null;
  await call(url, toggle ? withJson(method, { enabled: toggle.checked }) : { method }).catch((error) => {
    if (toggle) toggle.checked = toggle.defaultChecked;
    report(error);
  });
  await refreshLiveParts();
  if (document.activeElement !== document.body) return;
  // The focused card is gone, so the focus moves to the one that took its place.
  const next = cards()[place] ?? cards().at(-1);
  (next?.querySelector("button") ?? byId("watched")).focus({ preventScroll: true });
}

/** Asks what becomes of a source's notices, and then removes it. */
async function remove(control: HTMLElement): Promise<void> {
  const dialog = document.querySelector<HTMLDialogElement>("#remove-source")!;
  byId("remove-question").textContent = control.dataset.question!;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  const url = `${control.dataset.remove}?notices=${dialog.returnValue}`;
  if (dialog.returnValue) await act(control, { url, method: "DELETE" });
}

function fieldsOf(form: HTMLFormElement): Record<string, unknown> {
  const inputs = [...form.querySelectorAll<HTMLInputElement>("label:not([hidden]) [name]")];
  return Object.fromEntries(inputs.map(({ name, value }) => [name, READERS[name]?.(value) ?? value.trim()]));
}

function mountForm(form: HTMLFormElement): void {
  const outcome = byId("source-preview");
  const showFieldsOfType = () => {
    for (const label of form.querySelectorAll<HTMLElement>("[data-types]"))
      label.hidden = !label.dataset.types!.split(" ").includes(`${fieldsOf(form).type}`);
  };
  const field = (name: string) => form.elements.namedItem(name) as HTMLInputElement | null;
  // All that is known of the source being edited, since it may have options that the form lacks.
  let edited: Record<string, unknown> | null = null;
  let isTypeChosen = false;
  let isOff = false;

  function fieldsToSend(): Record<string, unknown> {
    const { page_selector, ...fields } = fieldsOf(form);
    const options: Record<string, unknown> = { ...(edited?.options as object) };
    if (page_selector) options.page_selector = page_selector;
    else if (page_selector === "" || edited?.type === "list") delete options.page_selector;
    return { ...edited, ...fields, options };
  }

  function begin(source: typeof edited, off = false): void {
    edited = source;
    isOff = off;
    isTypeChosen = source !== null;
    const shown = { page_selector: "", ...(source?.options as object), ...(source ?? { type: "page" }) };
    for (const [name, value] of Object.entries(shown)) {
      const input = field(name);
      if (input) input.value = [value].flat().join("\n");
    }
    form.querySelector("[value=save][data-mode=edit]")!.textContent = off ? "Save" : "Save and run";
    for (const part of document.querySelectorAll<HTMLElement>("[data-mode]"))
      part.hidden = part.dataset.mode !== (source ? "edit" : "add");
    showFieldsOfType();
  }

  showFieldsOfType();
  form.addEventListener("reset", () => begin(null));
  form.addEventListener("input", ({ target }) => {
    isTypeChosen ||= target === field("type");
    if (!isTypeChosen) field("type")!.value = REPOSITORY.test(field("url")!.value.trim()) ? "git" : "page";
    showFieldsOfType();
  });
  byId("content").addEventListener("click", (event) => {
    const button = (event.target as Element).closest<HTMLElement>("[data-edit]");
    if (!button) return;
    begin(JSON.parse(button.dataset.edit!), "off" in button.dataset);
    fill(outcome);
    field("url")!.focus();
  });

  async function preview(): Promise<void> {
    const response = await respond("parts/watch/preview", withJson("POST", fieldsToSend()));
    outcome.innerHTML = await response.text(); // escaped by the server
  }

  async function save(): Promise<void> {
    const fields = fieldsToSend();
    const shouldRun = !isOff;
    if (edited && edited.name !== fields.name) {
      const source = `admin/monitor/sources/${encodeURIComponent(`${edited.name}`)}`;
      await request(source, withJson("PATCH", { name: fields.name }));
      edited.name = fields.name; // if the rest is refused, the next attempt uses the new name
      await refreshLiveParts();
    }
    await request(`admin/monitor/sources?replace=${edited !== null}`, withJson("POST", fields));
    fill(outcome, html("p", {}, `${edited ? "Saved" : "Added"} ${fields.name}.`));
    form.reset();
    await refreshLiveParts();
    if (!shouldRun) return;
    const run = `admin/monitor/run?source=${encodeURIComponent(`${fields.name}`)}`;
    await call(run, { method: "POST" }).catch(report);
    await refreshLiveParts();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const button = event.submitter as HTMLButtonElement;
    const showError = (error: unknown) =>
      void fill(outcome, html("p", { class: "fault" }, asSentence(messageOf(error))));
    void whileBusy(button, () => (button.value === "save" ? save() : preview()).catch(showError));
  });
}

export function mountWatchPage(): void {
  let last = { at: -Infinity, x: 0, y: 0, label: "" };

  /** By the second click of a double click, another card's button may have slid under the pointer. */
  function isSecondClick(
    { detail, timeStamp: at, clientX: x, clientY: y }: MouseEvent,
    label: string,
  ): boolean {
    const isSoonAndNear = at - last.at < DOUBLE_CLICK_MS && Math.hypot(x - last.x, y - last.y) < 20;
    if (detail > 1 || (detail === 1 && isSoonAndNear && label !== last.label)) return true;
    last = { at, x, y, label };
    return false;
  }

  // The listener sits on the page, because the controls themselves are replaced.
  byId("content").addEventListener("click", (event) => {
    const control = (event.target as Element).closest<HTMLElement>("[data-url], [data-remove]");
    if (!control) return;
    if (isSecondClick(event, control.textContent ?? "")) return event.preventDefault();
    void whileBusy(control, () => (control.dataset.remove ? remove(control) : act(control)));
  });
  const form = document.querySelector<HTMLFormElement>("#new-source");
  if (form) mountForm(form);
}
