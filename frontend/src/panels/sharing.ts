/** The controls that copy a link to the view and download its records. */
import { byId } from "../shared/dom";
import { copyText } from "../shared/widgets";
import type { AppStore, State, View } from "../state/state";
import { encodeView, filterQuery } from "../state/url";
import { windowSpan } from "../state/window";

/** Makes a button copy a link to the view. The window is pinned, or it would move on with the present. */
export function mountCopyLink(
  id: string,
  store: AppStore,
  select: (state: State) => View = (state) => state,
): void {
  const control = byId(id);
  control.addEventListener("click", () => {
    const query = encodeView({ ...select(store.state), window: windowSpan(store.state), zone: null });
    void copyText(new URL(`?${query}`, document.baseURI).href, control);
  });
}

export function mountDownloads(store: AppStore): void {
  mountCopyLink("view-link", store);
  const links = document.querySelectorAll<HTMLAnchorElement>("a[data-table]");
  store.watch(filterQuery, (filter) => {
    for (const link of links)
      link.href = `api/v1/${link.dataset.table}?${filter}&format=${link.dataset.format}`;
  });
}
