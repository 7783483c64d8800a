/** The inspector: the panel that explains one cell or area, and lists the records of a clicked marker. */
import { api, messageOf, placePath, type PlaceKey } from "../api/client";
import type { PlaceReport } from "../api/types";
import type { MarkerGroup } from "../map/markers";
import { addFilter } from "../panels/filters";
import { mountCopyLink } from "../panels/sharing";
import { byId, fill, html, preserveFocus } from "../shared/dom";
import { countOf } from "../shared/numbers";
import { formatSpan, type Span } from "../shared/time";
import { GDELT_CAVEAT } from "../shared/vocabulary";
import { mountPanel } from "../shared/widgets";
import { resource } from "../state/resource";
import type { AppStore, Selection, State } from "../state/state";
import { filterQuery } from "../state/url";
import { windowSpan } from "../state/window";
import { Pager } from "./records";
import { badges, countSection, headlineSection, scoreSection, themeSection } from "./sections";
import { sparkline } from "./sparkline";

interface Request {
  place: PlaceKey;
  filter: string;
  span: Span;
}

function requestFor(state: State): Request | null {
  const { selection } = state;
  return (
    selection && {
      place: { type: selection.type, id: selection.id },
      filter: filterQuery(state),
      span: windowSpan(state),
    }
  );
}

export class Inspector {
  private readonly panel = byId("inspector");
  private readonly title = byId("inspector-title");
  private readonly events = new Pager(byId("events"), 10);
  private readonly pointRecords = new Pager(byId("point-records"), 4);
  private groups: MarkerGroup[] = [];
  private shownId: string | undefined;

  constructor(private readonly store: AppStore) {
    const open = mountPanel("inspector", () => store.update({ selection: null }));
    store.watch(
      (state) => state.selection,
      (selection) => {
        this.select(selection);
        open(selection !== null);
      },
    );
    mountCopyLink("inspector-link", store);

    // A link may name a place that does not exist. That error is shown in the panel and not retried.
    const load = async (request: Request | null) =>
      request && api.report(request.place, request.filter).catch(messageOf);
    resource(store, requestFor, load, (report, request) => {
      if (!report || !request || request.place.id !== this.shownId) return;
      if (typeof report === "string") this.clear("Nothing to show", report);
      else preserveFocus(() => this.showReport(report, request));
    });
  }

  setMarkers(groups: MarkerGroup[]): void {
    this.groups = groups;
    this.showPoint();
  }

  private select(selection: Selection | null): void {
    if (selection && selection.id !== this.shownId) this.clear("Loading…", "");
    this.shownId = selection?.id;
    this.pointRecords.clear();
    this.showPoint();
  }

  private clear(title: string, context: string): void {
    fill(this.title, title);
    fill(byId("inspector-context"), context);
    for (const part of ["badges", "scores", "evidence"]) fill(byId(`inspector-${part}`));
    byId("events-section").hidden = byId("inspector-actions").hidden = true;
    this.events.clear();
  }

  private showReport(report: PlaceReport, { place, filter, span }: Request): void {
    const isCell = place.type === "cell";
    const context = [report.country !== report.name && report.country, formatSpan(span)];
    const expanded = this.panel.querySelector<HTMLDetailsElement>(".more")?.open ?? false;
    const unscored = isCell
      ? "This cell has no records in the window, so it has no scores."
      : "These records name only this area, with no finer position. Areas are not scored.";
    fill(this.title, report.name);
    fill(byId("inspector-context"), context.filter(Boolean).join(" · "));
    fill(byId("inspector-badges"), ...(isCell ? badges(report) : []));
    fill(
      byId("inspector-scores"),
      report.scores ? scoreSection(report.scores, span) : html("section", { class: "muted" }, unscored),
      "gdelt" in report.sources &&
        html("p", { class: "caveat" }, `${GDELT_CAVEAT} Check the linked article.`),
    );
    fill(
      byId("inspector-evidence"),
      sparkline(report.sparkline, span.start),
      countSection(report, isCell),
      themeSection(report.themes, (theme) => addFilter(this.store, "themes", theme)),
      headlineSection(report.headlines, expanded),
    );
    byId("events-section").hidden = byId("inspector-actions").hidden = false;
    byId<HTMLAnchorElement>("inspector-download").href =
      `api/v1/${placePath(place)}/records?${filter}&format=csv`;
    this.events.show(filter, (offset, limit) => api.placeEvents(place, filter, offset, limit));
  }

  private showPoint(): void {
    const point = this.store.state.selection?.point;
    const group = point && this.groups.find(({ lat, lon }) => lat === point.lat && lon === point.lon);
    byId("point-section").hidden = !group;
    if (!group) return;
    const { records } = group;
    fill(byId("point-title"), `${countOf(records.length, "record")} at this point`);
    this.pointRecords.show(filterQuery(this.store.state), async (offset, limit) => ({
      total: records.length,
      rows: await Promise.all(records.slice(offset, offset + limit).map(({ id }) => api.record(id))),
    }));
  }
}
