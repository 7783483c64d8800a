/** Zones on a map: the saved ones with their names, and the one being drawn. */
import type { ExpressionSpecification, LayerSpecification, MapLibreMap, Point } from "maplibre-gl";

import type { Position, Zone } from "../api/types";
import {
  METRES_PER_DEGREE,
  boundingBox,
  degreesPerPixel,
  longitudeScale,
  partsOf,
  verticesOf,
} from "../map/geometry";
import { applyPaint, geojsonSource, setFeatures } from "../map/maplibre";
import { cssColor, isDark, onAppearanceChange } from "../shared/preferences";
import type { Vertex } from "./geodesy";

const MAX_ZOOM = 24;
/** A zone is labelled once it is this many pixels across. */
const NAMED_PIXELS = 24;

const isA = (type: string): ExpressionSpecification => ["==", ["geometry-type"], type];

function layers(): LayerSpecification[] {
  const accent = cssColor("accent");
  // Zone colours are lightened in the dark appearance, where they could otherwise be lost.
  const own: ExpressionSpecification = [
    "interpolate",
    ["linear"],
    isDark() ? 0.45 : 0,
    0,
    ["to-color", ["get", "colour"]],
    1,
    "#fff",
  ];
  const width: ExpressionSpecification = ["coalesce", ["get", "width"], 0];
  const round = { "line-cap": "round", "line-join": "round" } as const;
  return [
    { id: "zone-fills", type: "fill", source: "zones", paint: { "fill-color": own, "fill-opacity": 0.05 } },
    {
      id: "zone-bands",
      type: "line",
      source: "zones",
      layout: round,
      paint: { "line-color": own, "line-width": 7, "line-opacity": 0.14 },
    },
    { id: "zone-edges", type: "line", source: "zones", paint: { "line-color": own, "line-width": 1.2 } },
    {
      id: "zone-names",
      type: "symbol",
      source: "zone-names",
      filter: [">=", ["zoom"], ["get", "zoom"]],
      layout: {
        "text-field": ["get", "name"],
        "text-font": ["Inter Variable"],
        "text-size": 12.5,
        "text-anchor": "bottom",
        "text-offset": [0, -0.7],
        "text-ignore-placement": true,
      },
      paint: { "text-color": own, "text-halo-color": cssColor("land"), "text-halo-width": 2 },
    },
    {
      id: "sketch-fill",
      type: "fill",
      source: "sketch",
      filter: isA("Polygon"),
      paint: { "fill-color": accent, "fill-opacity": 0.1 },
    },
    {
      id: "sketch-corridor",
      type: "line",
      source: "sketch",
      filter: isA("LineString"),
      layout: round,
      paint: {
        "line-color": accent,
        "line-opacity": 0.18,
        "line-width": [
          "interpolate",
          ["exponential", 2],
          ["zoom"],
          0,
          width,
          MAX_ZOOM,
          ["*", width, 2 ** MAX_ZOOM],
        ],
      },
    },
    {
      id: "sketch-edge",
      type: "line",
      source: "sketch",
      layout: round,
      paint: { "line-color": accent, "line-width": 2 },
    },
    {
      id: "centre",
      type: "circle",
      source: "centre",
      paint: {
        "circle-color": cssColor("text"),
        "circle-radius": 5,
        "circle-stroke-color": cssColor("surface"),
        "circle-stroke-width": 2,
      },
    },
    {
      id: "sketch-fault",
      type: "circle",
      source: "sketch",
      filter: isA("Point"),
      paint: {
        "circle-color": cssColor("bad"),
        "circle-radius": 6,
        "circle-stroke-color": cssColor("bad"),
        "circle-stroke-width": 7,
        "circle-stroke-opacity": 0.3,
      },
    },
  ];
}

/** Returns a zone's label, placed above its highest point so that it hides nothing inside. */
function nameOf({ geometry, properties: { id, name, colour } }: Zone): GeoJSON.Feature[] {
  const box = geometry && boundingBox([geometry]);
  if (!box) return [];
  const across = Math.max(box[2] - box[0], box[3] - box[1]);
  const zoom = Math.log2((NAMED_PIXELS * degreesPerPixel(0)) / across);
  const coordinates = partsOf(geometry)
    .flatMap(verticesOf)
    .find(([, lat]) => lat === box[3])!;
  return [
    { type: "Feature", geometry: { type: "Point", coordinates }, properties: { id, name, colour, zoom } },
  ];
}

export class ZoneLayers {
  constructor(private readonly map: MapLibreMap) {
    for (const source of ["zones", "zone-names", "sketch", "centre"]) map.addSource(source, geojsonSource());
    for (const layer of layers()) map.addLayer(layer);
    onAppearanceChange(() => applyPaint(map, layers()));
  }

  showZones(zones: Zone[]): void {
    setFeatures(
      this.map,
      "zones",
      zones.flatMap(({ geometry, properties: { colour } }) =>
        geometry ? { type: "Feature", geometry, properties: { colour } } : [],
      ),
    );
    setFeatures(this.map, "zone-names", zones.flatMap(nameOf));
  }

  /** Draws the sketch. A line is `metres` wide, and `crossing` marks where an outline crosses itself. */
  showSketch(geometry: GeoJSON.Geometry | null, metres = 0, crossing: Vertex | null = null): void {
    const lat = (geometry && boundingBox([geometry])?.[1]) ?? 0;
    const width = metres / (degreesPerPixel(0) * METRES_PER_DEGREE * longitudeScale(lat));
    // A polygon whose loops cancel out has no area, and MapLibre would draw none of it.
    const ring = geometry?.type === "Polygon" &&
      crossing && { type: "LineString", coordinates: geometry.coordinates[0] };
    const shapes = [ring || geometry, crossing && { type: "Point", coordinates: crossing }].filter(
      Boolean,
    ) as GeoJSON.Geometry[];
    setFeatures(
      this.map,
      "sketch",
      shapes.map((shape) => ({ type: "Feature", geometry: shape, properties: { width } })),
    );
  }

  showCentre(point: Position | null): void {
    const geometry: GeoJSON.Point | null = point && { type: "Point", coordinates: [point.lon, point.lat] };
    setFeatures(this.map, "centre", geometry ? [{ type: "Feature", geometry, properties: {} }] : []);
  }

  /** Returns the id of the zone whose name is at a pixel. */
  namedAt(pixel: Point): string | undefined {
    return this.map.queryRenderedFeatures(pixel, { layers: ["zone-names"] })[0]?.properties.id;
  }
}
