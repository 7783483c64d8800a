/** The Zones page and its tabs for alerts and targets. The server renders them; this adds the actions. */
import { asSentence, messageOf, request, send, withJson } from "../api/client";
import type { TargetTest } from "../api/types";
import { byId, fill } from "../shared/dom";
import { poll, refreshLiveParts } from "../shared/refresh";
import { clearError, reportError, setToast } from "../shared/toasts";
import { mountCopyButtons, whileBusy } from "../shared/widgets";

const ALERTS_INTERVAL = 5000;

async function act(control: HTMLElement): Promise<void> {
  const { url = "", method = "POST", confirm: question } = control.dataset;
  if (question && !confirm(question)) return;
  setToast("test", null);
  const { ok, error } = (await request<Partial<TargetTest> | undefined>(url, { method })) ?? {};
  clearError();
  if (ok) setToast("test", { text: "The test message was delivered." });
  if (ok === false) setToast("test", { text: `The test message failed: ${error}`, tone: "warning" });
}

/** A group of checkboxes saves itself: as the list `data-list`, or else each under its own name. */
async function saveCheckboxes(group: HTMLElement): Promise<void> {
  const { save: url = "", list } = group.dataset;
  const boxes = [...group.querySelectorAll("input")];
  const fields = list
    ? { [list]: boxes.filter((box) => box.checked).map((box) => box.value) }
    : Object.fromEntries(boxes.map((box) => [box.name, box.checked]));
  await request(url, withJson("PATCH", fields)).then(clearError, (error) => {
    for (const box of boxes) box.checked = box.defaultChecked;
    reportError(error);
  });
}

function mountTargetForm(form: HTMLFormElement): void {
  const outcome = byId("target-outcome");
  const say = (text: string, isFault: boolean) => void fill(outcome, text).classList.toggle("fault", isFault);

  async function add(): Promise<void> {
    const given = new FormData(form);
    const text = (name: string) => `${given.get(name)}`.trim();
    const [name, url, secret] = ["name", "url", "secret"].map(text);
    await send("POST", "targets", {
      name,
      url,
      secret,
      watch: given.has("watch"),
      health: given.has("health"),
    });
    form.reset();
    say(`Added ${name}. Send it a test, then tick it on the zones that should use it.`, false);
    await refreshLiveParts();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void whileBusy(byId("target-add"), () => add().catch((error) => say(asSentence(messageOf(error)), true)));
  });
}

export function mountZonesPage(): void {
  // The listeners sit on the page, because the controls themselves are replaced.
  const page = byId("content");
  page.addEventListener("click", async ({ target }) => {
    const control = (target as Element).closest<HTMLElement>("[data-url]");
    if (!control) return;
    await whileBusy(control, () => act(control).catch(reportError));
    await refreshLiveParts();
    if (document.activeElement === document.body) byId("listed").focus({ preventScroll: true });
  });
  page.addEventListener("change", ({ target }) => {
    const group = (target as Element).closest<HTMLElement>("[data-save]");
    if (group) void saveCheckboxes(group).then(refreshLiveParts);
  });
  mountCopyButtons();
  const form = document.querySelector<HTMLFormElement>("#new-target");
  if (form) mountTargetForm(form);
  if (document.body.dataset.page === "zones/alerts") poll(refreshLiveParts, ALERTS_INTERVAL);
}
