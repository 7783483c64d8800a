/** The toast that appears when the time window holds no records. */
import { api } from "../api/client";
import { button } from "../shared/dom";
import { BUCKET } from "../shared/time";
import { reportError, setToast } from "../shared/toasts";
import { NO_FILTERS, countFilters, type AppStore } from "../state/state";
import { filterParameters } from "../state/url";
import { movableLength, spanAround, windowEndingAt, windowSpan } from "../state/window";

const SUBJECT = "empty-window";

const clearFilters = (store: AppStore) =>
  button("Clear filters", () => store.update({ filters: NO_FILTERS }));

async function jumpToNearest(store: AppStore): Promise<void> {
  const { status, filters } = store.state;
  if (!status.first || !status.last) return;
  const everything = filterParameters(filters, spanAround(status.first, status.last));
  const starts = (await api.timeline(everything.toString())).buckets.map(({ start }) => Date.parse(start));
  if (starts.length === 0) {
    return setToast(SUBJECT, {
      text: "No stored record matches these filters.",
      actions: [clearFilters(store)],
    });
  }
  const { start, end } = windowSpan(store.state);
  const distance = (bucket: number) => Math.max(start - (bucket + BUCKET), bucket - end);
  const nearest = starts.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const length = Math.max(movableLength(store.state), BUCKET);
  store.update({ window: windowEndingAt(store.state, nearest + BUCKET, length) });
}

/** Offers to jump to the nearest data or to clear the filters, if the window is empty. */
export function showEmptyWindowToast(store: AppStore, isEmpty: boolean): void {
  const { status, playing, filters } = store.state;
  if (!isEmpty || playing || status.records === 0) return setToast(SUBJECT, null);
  const filtered = countFilters(filters) > 0;
  setToast(SUBJECT, {
    text: filtered ? "Nothing in this window matches the filters." : "There are no records in this window.",
    actions: [
      button("Jump to the nearest data", () => jumpToNearest(store).catch(reportError)),
      filtered && clearFilters(store),
    ],
  });
}
