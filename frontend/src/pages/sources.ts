/** The Sources page: feed switches, uploads and the user's data sets. */
import { api } from "../api/client";
import { tablesApi } from "../api/tables";
import { byId, html, isOperator } from "../shared/dom";
import { countOf } from "../shared/numbers";
import { poll, refreshLiveParts } from "../shared/refresh";
import { toIso } from "../shared/time";
import { clearError, reportError, setToast } from "../shared/toasts";
import { spanAround } from "../state/window";
import { describeIngest, mountUpload, type Upload } from "../upload/upload";

const REFRESH_INTERVAL = 4000;

async function act(action: Promise<unknown>): Promise<void> {
  await action.then(clearError, reportError);
  await refreshLiveParts();
}

export function mountSourcesPage(): void {
  poll(refreshLiveParts, REFRESH_INTERVAL);
  if (!isOperator()) return;

  // Listeners sit on the page, because the controls themselves are replaced.
  byId("content").addEventListener("click", (event) => {
    const control = (event.target as Element).closest<HTMLInputElement>("[data-feed], #pause, #fetch-now");
    if (!control) return;
    if (control.dataset.feed) {
      const { checked } = control;
      const switched = api.switchFeed(control.dataset.feed, checked);
      switched.catch(() => (control.checked = !checked));
      void act(switched);
    } else if (control.id === "pause") void act(api.saveSettings({ paused: control.value === "pause" }));
    else void act(api.fetchNow());
  });

  const upload = mountUpload((result) => {
    void refreshLiveParts();
    if (!result.first || !result.last) return;
    const link = html(
      "a",
      { class: "button", href: mapAddress(result.first, result.last) },
      "Show on the map",
    );
    setToast("upload", null);
    setToast("upload", { ...describeIngest(result), actions: [link] });
  });
  mountDataSets(upload);
}

function mountDataSets(upload: Upload): void {
  const picker = byId<HTMLInputElement>("replacement-input");
  byId("content").addEventListener("click", (event) => {
    const control = (event.target as Element).closest<HTMLElement>(".data-set [data-action]");
    const card = control?.closest<HTMLElement>(".data-set");
    if (!control || !card) return;
    const { name = "", records, first = "", last = "" } = card.dataset;
    if (control.dataset.action === "show") {
      location.assign(
        new URL(`${mapAddress(first, last)}&theme=${encodeURIComponent(name)}`, document.baseURI),
      );
    } else if (control.dataset.action === "replace") {
      picker.onchange = () => {
        upload([...(picker.files ?? [])], name);
        picker.value = "";
      };
      picker.click();
    } else if (confirm(`Remove ${name} and its ${countOf(Number(records), "record")}?`)) {
      void act(tablesApi.remove(name).then(() => setToast("upload", { text: `Removed ${name}.` })));
    }
  });
}

function mapAddress(first: string, last: string): string {
  const { start, end } = spanAround(first, last);
  return `./?start=${toIso(start)}&end=${toIso(end)}`;
}
