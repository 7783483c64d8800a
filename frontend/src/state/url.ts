/** Converts the view to and from query strings, for the address bar and for the API's filters. */
import { isValidCell } from "h3-js";

import { api } from "../api/client";
import { isOperator } from "../shared/dom";
import { clamp } from "../shared/numbers";
import { parseTime, toIso, type Span } from "../shared/time";
import { KINDS } from "../shared/vocabulary";
import {
  DEFAULT_VIEW,
  LAYERS,
  MODES,
  MOMENTS,
  type AppStore,
  type Camera,
  type Filters,
  type Selection,
  type State,
  type View,
} from "./state";
import { DEFAULT_WINDOW, isPreset, windowSpan, type TimeWindow } from "./window";

/** Safari throws after 100 history changes in 10 seconds, which a drag along the timeline would reach. */
const URL_DELAY = 150;
const SAVE_DELAY = 1000;

export function filterParameters(filters: Filters, span?: Span): URLSearchParams {
  const query = new URLSearchParams(span && { start: toIso(span.start), end: toIso(span.end) });
  if (filters.kinds.length < KINDS.length) for (const kind of filters.kinds) query.append("kind", kind);
  for (const source of filters.sources) query.append("source", source);
  for (const theme of filters.themes) query.append("theme", theme);
  for (const country of filters.countries) query.append("country", country);
  if (filters.minConfidence > 0) query.set("min_confidence", String(filters.minConfidence));
  if (filters.hasVideo) query.set("has_video", "true");
  return query;
}

export function filterQuery(state: State, span = windowSpan(state)): string {
  return filterParameters(state.filters, span).toString();
}

/** Returns the query string for the markers, or null if none are shown. */
export function markerQuery(state: State): string | null {
  const kinds = state.filters.kinds.filter((kind) => state.attentionMarkers || kind !== "news_attention");
  if (kinds.length === 0 || state.hidden.includes("markers")) return null;
  return filterParameters({ ...state.filters, kinds }, windowSpan(state)).toString();
}

export function encodeView(view: View): string {
  const { window, camera, selection } = view;
  const query = filterParameters(view.filters, isPreset(window) ? undefined : window);
  if (isPreset(window) && window !== DEFAULT_WINDOW) query.set("window", window);
  if (view.mode !== DEFAULT_VIEW.mode) query.set("mode", view.mode);
  for (const layer of view.hidden) query.append("hide", layer);
  if (view.attentionMarkers) query.set("attention_markers", "true");
  const digits = view.city ? 5 : 4;
  if (camera)
    query.set("at", `${camera.lat.toFixed(digits)},${camera.lon.toFixed(digits)},${camera.zoom.toFixed(2)}`);
  if (selection) query.set(selection.type, selection.id);
  if (selection?.point) query.set("point", `${selection.point.lat},${selection.point.lon}`);
  if (view.hotspot) query.set("hotspot", view.hotspot);
  if (view.zone) query.set("zone", view.zone);
  if (view.city) {
    query.set("city", view.city);
    if (view.when !== DEFAULT_VIEW.when) query.set("when", view.when);
    for (const category of view.categories) query.append("category", category);
    if (view.incident) query.set("incident", view.incident);
  }
  return query.toString().replaceAll("%2C", ",").replaceAll("%3A", ":");
}

export function decodeView(search: string): View {
  const query = new URLSearchParams(search);
  // One panel is open at a time.
  const zone = query.get("zone") || null;
  const hotspot = (!zone && query.get("hotspot")) || null;
  return {
    window: decodeWindow(query),
    filters: decodeFilters(query),
    mode: MODES.find((mode) => mode === query.get("mode")) ?? DEFAULT_VIEW.mode,
    hidden: LAYERS.filter((layer) => query.getAll("hide").includes(layer)),
    attentionMarkers: query.get("attention_markers") === "true",
    camera: decodeCamera(query.get("at")),
    selection: zone || hotspot ? null : decodeSelection(query),
    hotspot,
    zone,
    city: query.get("city"),
    when: MOMENTS.find((moment) => moment === query.get("when")) ?? DEFAULT_VIEW.when,
    categories: [...new Set(query.getAll("category"))],
    incident: (!zone && query.get("incident")) || null,
  };
}

function decodeWindow(query: URLSearchParams): TimeWindow {
  const start = parseTime(query.get("start") ?? "");
  const end = parseTime(query.get("end") ?? "");
  if (start !== null && end !== null && start < end) return { start, end };
  const preset = query.get("window");
  return isPreset(preset) ? preset : DEFAULT_WINDOW;
}

function decodeFilters(query: URLSearchParams): Filters {
  const list = (name: string) => [...new Set(query.getAll(name).filter(Boolean))];
  const kinds = KINDS.filter((kind) => list("kind").includes(kind));
  return {
    kinds: kinds.length > 0 ? kinds : KINDS,
    sources: list("source"),
    themes: list("theme"),
    countries: list("country"),
    minConfidence: clamp(Number(query.get("min_confidence")) || 0, 0, 1),
    hasVideo: query.get("has_video") === "true",
  };
}

function decodeCamera(text: string | null): Camera | null {
  const [lat = NaN, lon = NaN, zoom = 0] = text?.split(",").map(Number) ?? [];
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 && Number.isFinite(zoom) ? { lat, lon, zoom } : null;
}

function decodeSelection(query: URLSearchParams): Selection | null {
  const cell = query.get("cell");
  const area = query.get("area");
  const point = decodeCamera(query.get("point"));
  if (cell && isValidCell(cell)) {
    return { type: "cell", id: cell, point: point ? { lat: point.lat, lon: point.lon } : undefined };
  }
  return area ? { type: "area", id: area } : null;
}

function debounced<T>(action: (value: T) => void, delay: number): (value: T) => void {
  let timer: number | undefined;
  return (value) => {
    clearTimeout(timer);
    timer = setTimeout(action, delay, value);
  };
}

/** Keeps the view in the address bar and, for the operator, on the server for the next visit. */
export function persistView(store: AppStore, saved: string): void {
  const showInUrl = (query: string) =>
    history.replaceState(null, "", location.pathname + (query && `?${query}`));
  store.watch(encodeView, debounced(showInUrl, URL_DELAY));
  if (!isOperator()) return;

  const savedView = () => encodeView({ ...store.state, zone: null });
  const save = () => {
    const query = savedView();
    if (query === saved) return;
    // Errors are ignored here, because the status poll already reports a lost server.
    api.saveSettings({ last_view: query }).then(
      () => (saved = query),
      () => {},
    );
  };
  store.watch(savedView, debounced(save, SAVE_DELAY));
  // A page that is left never reaches its timer.
  addEventListener("pagehide", save);
}
