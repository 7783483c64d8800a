/** The map's sources: the tiled outlines of countries and regions, and GeoJSON for everything else. */
import type { GeoJSONSource, MapLibreMap, SourceSpecification } from "maplibre-gl";
import { MAX_TILE_ZOOM } from "virtual:outlines";

export const AREA_SOURCES = { country: "countries", admin1: "regions" } as const;

const filledSources = new WeakSet<GeoJSONSource>();

export function outlineSource(name: string): SourceSpecification {
  const folder = new URL(`static/tiles/${name}`, document.baseURI).href;
  return { type: "vector", tiles: [`${folder}/{z}-{x}-{y}.pbf`], maxzoom: MAX_TILE_ZOOM, promoteId: "id" };
}

export function geojsonSource(features: GeoJSON.Feature[] = [], tolerance?: number): SourceSpecification {
  const data = { type: "FeatureCollection", features } as const;
  return { type: "geojson", data, ...(tolerance !== undefined && { tolerance }) };
}

/** The part of a layer's definition that names its source. Tiled sources also need a source layer. */
export function fromSource(source: string): { source: string; "source-layer"?: string } {
  const isTiled = Object.values<string>(AREA_SOURCES).includes(source);
  return isTiled ? { source, "source-layer": source } : { source };
}

/** Replaces a GeoJSON source's features. A source that stays empty is spared the reload and the repaint. */
export function setFeatures(map: MapLibreMap, id: string, features: GeoJSON.Feature[]): void {
  const source = map.getSource<GeoJSONSource>(id);
  if (!source) return;
  if (features.length > 0) filledSources.add(source);
  else if (!filledSources.delete(source)) return;
  void source.setData({ type: "FeatureCollection", features });
}
