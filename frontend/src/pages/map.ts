/** The map page. This module creates the store and connects every part of the page to it. */
import { cityApi } from "../api/cities";
import { BadRequestError, api, messageOf } from "../api/client";
import type { BusyPlace, City, Place, Status } from "../api/types";
import { CityView } from "../city/city-view";
import { suggestInCities } from "../city/search";
import { HotspotView } from "../hotspots/hotspot-view";
import { Inspector } from "../inspector/inspector";
import { flyToBox, flyToPoint } from "../map/camera";
import { cellAt } from "../map/heat";
import { groupByPosition } from "../map/markers";
import { Picking } from "../map/picking";
import { WorldMap } from "../map/world-map";
import { mountWorldPicker } from "../map/world-picker";
import { showBusiest } from "../panels/busiest";
import { showEmptyWindowToast } from "../panels/empty-window";
import { FilterPanel } from "../panels/filters";
import { mountGuide } from "../panels/guide";
import { mountHealth } from "../panels/health";
import { mountLayerSwitches } from "../panels/layers";
import { mountLegend, showHeatLegend, showMarkerLegend } from "../panels/legend";
import { mountSearch, mountSearchKey } from "../panels/search";
import { mountDownloads } from "../panels/sharing";
import { byId, isOperator } from "../shared/dom";
import { formatCount } from "../shared/numbers";
import { poll } from "../shared/refresh";
import { formatSpan } from "../shared/time";
import { clearError, reportError, setToast } from "../shared/toasts";
import { resource } from "../state/resource";
import { NO_FILTERS, NO_PANEL, type AppStore, type State } from "../state/state";
import { Store } from "../state/store";
import { decodeView, filterQuery, markerQuery, persistView } from "../state/url";
import { spanAround, windowSpan } from "../state/window";
import { totals } from "../timeline/model";
import { mountTimeline } from "../timeline/timeline";
import { mountUpload } from "../upload/upload";
import { ZoneView } from "../zones/zone-view";

const STATUS_INTERVAL = 4000;
const ZOOM = { area: 3.5, cell: 6, city: 7 };

export function mountMapPage(): void {
  start().catch(reportError);
}

async function start(): Promise<void> {
  const { lastView = "", basemapUrl = "" } = byId("map").dataset;
  const [status, cities] = await Promise.all([api.status(), cityApi.cities().catch(reportNoCities)]);
  const view = decodeView(location.search || lastView);
  if (!isOperator()) view.zone = null;
  view.filters.sources = await dropUnknownSources(view.filters.sources);
  // With no world records, the map opens in the first city.
  if (status.records === 0 && !view.camera) view.city ??= cities[0]?.name ?? null;
  document.body.dataset.at = view.city ? "city" : "world";
  const store = new Store<State>({ ...view, status, cities, now: Date.now(), playing: false, resolution: 1 });

  const filters = new FilterPanel(store);
  const inspector = new Inspector(store);
  for (const mount of [
    mountHealth,
    mountGuide,
    mountLegend,
    mountLayerSwitches,
    mountDownloads,
    mountTimeline,
  ]) {
    mount(store);
  }
  followTotals(store, filters);
  followStatus(store);
  persistView(store, lastView);

  const world = await WorldMap.open(store, basemapUrl).catch(reportNoWebGl);
  const picking = world ? new Picking(world.map) : undefined;
  if (world && picking) mountWorldPicker(world, store, picking);
  followHeat(store, world);
  followMarkers(store, world, inspector);
  const cityView = new CityView(store, world?.map, picking);
  new HotspotView(store, world?.map, picking);
  if (isOperator()) new ZoneView(store, cityView, world?.map, picking);
  mountSearchKey("search");
  mountSearch("search", async (text) => {
    const [own, places] = await Promise.all([suggestInCities(text, store.state, cityView), api.places(text)]);
    return [
      ...own,
      ...places.map((place) => ({
        name: place.name,
        context: place.context || place.type,
        go: () => goToPlace(store, world, place),
      })),
    ];
  });
}

/** A link or the saved view may name a source that has been removed, which would make every request fail. */
async function dropUnknownSources(sources: string[]): Promise<string[]> {
  const isKnown = (source: string) =>
    api.timeline(`${new URLSearchParams({ source, end: "1970-01-01" })}`).then(
      () => true,
      (error) => !(error instanceof BadRequestError),
    );
  const known = await Promise.all(sources.map(isKnown));
  const unknown = sources.filter((_, n) => !known[n]).join(", ");
  if (unknown) setToast("sources", { text: `There is no source named ${unknown}, so that filter is off.` });
  return sources.filter((_, n) => known[n]);
}

function reportNoWebGl(): null {
  const text =
    "This browser cannot draw the map, which needs WebGL 2. The list of places and the timeline still work.";
  setToast("webgl", { text, tone: "warning" });
  return null;
}

function reportNoCities(error: unknown): City[] {
  setToast("cities", { text: `No city is shown: ${messageOf(error)}`, tone: "warning" });
  return [];
}

function followStatus(store: AppStore): void {
  let lost = false;
  const accept = (status: Status) => {
    if (lost) clearError();
    lost = false;
    store.update({ status, now: Date.now() });
  };
  const fail = (error: unknown) => {
    lost = true;
    reportError(error);
  };
  const refresh = () => api.status().then(accept, fail);
  poll(refresh, STATUS_INTERVAL);

  if (!isOperator()) return;
  mountUpload(async ({ first, last }) => {
    await refresh();
    if (first && last) store.update({ window: spanAround(first, last), filters: NO_FILTERS, playing: false });
  });
}

function followTotals(store: AppStore, filters: FilterPanel): void {
  resource(
    store,
    () => null,
    api.meta,
    (meta) => filters.offerMeta(meta),
  );
  store.watch(windowSpan, (span) => (byId("window-label").textContent = formatSpan(span)));
  resource(
    store,
    (state) => ({ filter: filterQuery(state), playing: state.playing }),
    ({ filter }) => api.timeline(filter),
    (timeline) => {
      filters.showCounts(totals(timeline));
      showEmptyWindowToast(store, timeline.buckets.length === 0);
    },
  );
}

function followHeat(store: AppStore, world: WorldMap | null): void {
  resource(
    store,
    (state) => ({ filter: filterQuery(state), mode: state.mode, resolution: state.resolution }),
    ({ filter, mode, resolution }) => api.heat(filter, mode, resolution),
    (heat, { mode }) => {
      world?.showHeat(heat, mode);
      showHeatLegend(heat, mode);
      showBusiest(heat.busiest, mode, (place) => inspectPlace(store, world, place));
    },
  );
}

function followMarkers(store: AppStore, world: WorldMap | null, inspector: Inspector): void {
  let loadedUntil = 0;
  const fade = () => world?.fadeMarkersBefore(store.state.playing ? loadedUntil - 1 : null);
  store.watch((state) => state.playing, fade);
  resource(
    store,
    (state) => ({ filter: markerQuery(state), end: windowSpan(state).end }),
    async ({ filter }) => (filter === null ? null : api.markers(filter)),
    (columns, { end }) => {
      const groups = columns ? groupByPosition(columns) : [];
      loadedUntil = end;
      world?.showMarkers(groups);
      fade();
      inspector.setMarkers(groups);
      showMarkerLegend(new Set(columns?.kind), new Set(columns?.source));
      const [shown, total] = [columns?.id.length ?? 0, columns?.total ?? 0];
      const text = `Markers show the newest ${formatCount(shown)} of ${formatCount(total)} records. Hexagons count them all.`;
      setToast("markers", total > shown ? { text } : null);
    },
  );
}

function inspectPlace(store: AppStore, world: WorldMap | null, place: BusyPlace): void {
  const type = place.cell ? "cell" : "area";
  scrollTo(0, 0); // On a phone the list lies below the map.
  store.update({ ...NO_PANEL, selection: { type, id: place.cell ?? place.area ?? "" } });
  if (world) flyToPoint(world.map, place, ZOOM[type]);
}

function goToPlace(store: AppStore, world: WorldMap | null, place: Place): void {
  // A country or region is only flown to: its inspector would leave out everything placed more finely.
  store.update({
    selection: place.type === "city" && !store.state.zone ? { type: "cell", id: cellAt(place) } : null,
    hotspot: null,
    city: null,
    incident: null,
  });
  if (!world) return;
  if (place.bbox) flyToBox(world.map, place.bbox);
  else flyToPoint(world.map, place, ZOOM.city);
}
