/** One notice's page: its correction form, its action buttons and its map. */
import { cityApi, type Correction } from "../api/cities";
import { messageOf } from "../api/client";
import { CorrectionForm } from "../notices/correction";
import { openSmallMap } from "../notices/page-city";
import type { SmallMap } from "../notices/small-map";
import { byId, isOperator } from "../shared/dom";
import { refreshLiveParts } from "../shared/refresh";
import { setToast } from "../shared/toasts";

/** Returns the correction that undoes the others. `fields` is JSON with each corrected field set to null. */
const undoing = (fields: string): Correction => ({ ...JSON.parse(fields), reviewed: false });

export async function mountNoticePage(): Promise<void> {
  const id = byId("heading").dataset.notice!;
  const form = new CorrectionForm();
  let smallMap: SmallMap | null = null;
  const showPositions = () => smallMap?.layers.showFound(form.positions());

  async function finish(report: string): Promise<void> {
    form.close();
    await refreshLiveParts();
    if (document.activeElement === document.body) byId("title").focus({ preventScroll: true });
    smallMap?.follow();
    showPositions();
    setToast("done", null);
    setToast("done", { text: report });
  }

  const act = (action: Promise<unknown>, report: string) =>
    action.then(
      () => finish(report),
      (error) => setToast("done", { text: messageOf(error), tone: "warning" }),
    );

  async function readAgain(): Promise<void> {
    const notices = await cityApi.readAgain(id);
    // Its document may have been cut into other notices this time.
    if (notices[0] && !notices.some((each) => each.id === id))
      location.replace(new URL(`notices/${notices[0].id}`, document.baseURI));
  }

  const actions: Record<string, (control: HTMLButtonElement) => unknown> = {
    correct: () => (form.isOpen ? form.close() : form.open()),
    cancel: () => form.close(),
    "add-period": () => form.addPeriod(),
    "remove-period": (control) => {
      control.closest("li")?.remove();
      byId("add-period").focus();
    },
    reviewed: () => act(cityApi.correct(id, { reviewed: true }), "It is off the review list."),
    relevant: () => act(cityApi.correct(id, { relevant: true }), "Marked relevant."),
    irrelevant: () =>
      act(cityApi.correct(id, { relevant: false }), "Marked irrelevant, and taken off the map."),
    undo: ({ value }) => act(cityApi.correct(id, undoing(value)), "It is as the reader had it."),
    follow: ({ value }) => act(cityApi.correct(id, { revises: value }), "That notice is revised."),
    again: () => act(readAgain(), "Read again. Corrections are kept."),
    split: () => act(cityApi.split(id), "It has an incident of its own now."),
    merge: ({ value }) =>
      act(cityApi.merge(byId("heading").dataset.incident!, value), "The incidents are merged."),
  };

  // Listeners sit on the page, because the controls themselves are replaced.
  const content = byId("content");
  content.addEventListener("click", ({ target }) => {
    const control = (target as Element).closest<HTMLButtonElement>("[data-do]");
    if (control) actions[control.dataset.do!]?.(control);
    showPositions();
  });
  content.addEventListener("input", showPositions);
  content.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.validate()) return;
    cityApi.correct(id, form.changes()).then(
      () => finish("The correction is saved."),
      (error) => form.showError(messageOf(error)),
    );
  });

  smallMap = await openSmallMap();
  if (!smallMap || !isOperator()) return;
  const { map } = smallMap;
  map.on("click", ({ lngLat }) => form.isOpen && form.addPosition(lngLat.wrap()));
  map.getCanvas().addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && form.isOpen) form.addPosition(map.getCenter().wrap());
    showPositions();
  });
}
