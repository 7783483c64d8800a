/**
 * A Vite plugin that turns the bundled outlines of countries and regions into vector tiles.
 *
 * As GeoJSON, every visit would download 2 MB and spend seconds cutting it into the same tiles.
 */
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

import { GeoJSONVT } from "@maplibre/geojson-vt";
import { fromGeojsonVt } from "@maplibre/vt-pbf";

const DATA = new URL("../../src/tocsin/geo/data/", import.meta.url);
const MODULE = "virtual:outlines";

/** The last zoom keeps every vertex, on a grid of 300 m, which is finer than the outlines are accurate. */
const MAX_ZOOM = 4;
const EXTENT = 8192;
const UNITS_PER_PIXEL = EXTENT / 512;
/** How far an outline may be simplified, in pixels. */
const TOLERANCE = { countries: 0.375, regions: 0.75 };

const read = (name) => JSON.parse(gunzipSync(readFileSync(new URL(`${name}.geojson.gz`, DATA))));

/** Yields the path and bytes of every tile. Empty ones are included, since a missing file logs an error. */
function* tiles(name) {
  const features = read(name).features.map((each) => ({ ...each, properties: { id: each.properties.id } }));
  const index = new GeoJSONVT(
    { type: "FeatureCollection", features },
    {
      maxZoom: MAX_ZOOM,
      extent: EXTENT,
      buffer: 16 * UNITS_PER_PIXEL,
      tolerance: TOLERANCE[name] * UNITS_PER_PIXEL,
    },
  );
  for (let z = 0; z <= MAX_ZOOM; z++)
    for (let x = 0; x < 2 ** z; x++)
      for (let y = 0; y < 2 ** z; y++) {
        const layers = { [name]: index.getTile(z, x, y) ?? { features: [] } };
        yield [`tiles/${name}/${z}-${x}-${y}.pbf`, fromGeojsonVt(layers, { version: 2, extent: EXTENT })];
      }
}

export function outlines() {
  return {
    name: "outlines",
    resolveId: (id) => (id === MODULE ? id : null),
    load(id) {
      if (id !== MODULE) return null;
      const countries = read("countries").features.map(({ properties }) => properties);
      return `export const MAX_TILE_ZOOM = ${MAX_ZOOM}; export const COUNTRIES = ${JSON.stringify(countries)};`;
    },
    generateBundle() {
      for (const name of Object.keys(TOLERANCE))
        for (const [fileName, source] of tiles(name)) this.emitFile({ type: "asset", fileName, source });
    },
  };
}
