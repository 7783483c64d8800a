/** Helpers for MapLibre that the large map and the small maps share. */
import {
  MapLibreMap,
  setWorkerUrl,
  type GeoJSONSource,
  type LayerSpecification,
  type MapOptions,
  type SourceSpecification,
} from "maplibre-gl";
import workerUrl from "maplibre-gl/dist/maplibre-gl-worker.mjs?url";

import { cssColor } from "../shared/preferences";

const filledSources = new WeakSet<GeoJSONSource>();

export function geojsonSource(features: GeoJSON.Feature[] = [], tolerance?: number): SourceSpecification {
  const data = { type: "FeatureCollection", features } as const;
  return { type: "geojson", data, ...(tolerance !== undefined && { tolerance }) };
}

/** Replaces a GeoJSON source's features. A source that stays empty is spared the reload and the repaint. */
export function setFeatures(map: MapLibreMap, id: string, features: GeoJSON.Feature[]): void {
  const source = map.getSource<GeoJSONSource>(id);
  if (!source) return;
  if (features.length > 0) filledSources.add(source);
  else if (!filledSources.delete(source)) return;
  void source.setData({ type: "FeatureCollection", features });
}

/** Creates a flat, north-up map. Throws if the browser has no WebGL. */
export function createMap(options: MapOptions): MapLibreMap {
  setWorkerUrl(workerUrl);
  const map = new MapLibreMap({
    maxPitch: 0,
    dragRotate: false,
    attributionControl: false,
    locale: { "Map.Title": "Map. Arrow keys pan, plus and minus zoom, Enter picks the centre." },
    ...options,
  });
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  return map;
}

export function applyPaint(map: MapLibreMap, painted: LayerSpecification[]): void {
  for (const { id, paint = {} } of painted) {
    for (const [name, value] of Object.entries(paint))
      map.setPaintProperty(id, name as keyof typeof paint, value as never);
  }
}

export function seaLayer(): LayerSpecification {
  return { id: "sea", type: "background", paint: { "background-color": cssColor("sea") } };
}
