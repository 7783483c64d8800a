/** Adds points to the sketch from clicks on the map and from search results. */
import type { MapLibreMap, Point } from "maplibre-gl";

import { api } from "../api/client";
import type { City } from "../api/types";
import { findInCity } from "../city/search";
import { anchorsOf } from "../map/geometry";
import type { Picker } from "../map/picking";
import type { SearchResult } from "../panels/search";
import { clamp } from "../shared/numbers";
import type { Store } from "../state/store";
import { nearestCopy, type Vertex } from "./geodesy";
import { isDrawn, withPoint, type Sketch } from "./sketch";

const EDGE_PIXELS = 6;
const MAX_CITIES_SEARCHED = 4;

/** Returns the index for a new point if the pixel is on an edge of the sketch. */
function edgeAt(
  map: MapLibreMap,
  { type, vertices }: Sketch,
  pixel: Point,
  slack: number,
): number | undefined {
  const near = map.unproject(pixel).lng;
  const shift = vertices[0] ? nearestCopy(near, vertices[0])[0] - vertices[0][0] : 0;
  const ends = vertices.map(([lon, lat]) => map.project([lon + shift, lat]));
  const index = ends.findIndex((from, n) => {
    const to = ends[n + 1] ?? (type === "polygon" ? ends[0]! : from);
    const [edge, offset] = [to.sub(from), pixel.sub(from)];
    const along = clamp((offset.x * edge.x + offset.y * edge.y) / edge.mag() ** 2, 0, 1);
    return offset.dist(edge.mult(along)) <= EDGE_PIXELS + slack;
  });
  return index < 0 ? undefined : index + 1;
}

export function drawingPicker(map: MapLibreMap, sketches: Store<Sketch>, pixel: Point): Picker {
  const sketch = sketches.state;
  return {
    cursor: sketch.type === "city" ? "" : "crosshair",
    describe: () => null,
    inspect(slack) {
      if (isDrawn(sketch)) {
        const point = map.unproject(pixel).wrap().toArray();
        sketches.update(withPoint(sketch, point, edgeAt(map, sketch, pixel, slack)));
      } else if (sketch.type === "country") {
        const [land] = map.queryRenderedFeatures(pixel, { layers: ["land"] });
        if (land) sketches.update({ chosen: land.properties.id });
      }
    },
  };
}

/** Suggests addresses in imported cities, then the world's cities. Countries and regions have no point. */
export async function suggestPoints(
  text: string,
  cities: City[],
  streetNames: string[],
  onChoose: (point: Vertex, name: string, isStreet: boolean) => void,
): Promise<SearchResult[]> {
  const chooseStreet = (shape: GeoJSON.Geometry, name: string) =>
    onChoose(anchorsOf(shape)[0] as Vertex, name, true);
  const [places, ...streets] = await Promise.all([
    api.places(text),
    ...cities
      .slice(0, MAX_CITIES_SEARCHED)
      .map((city, n) => findInCity(text, city, n === 0 ? streetNames : [], chooseStreet)),
  ]);
  return [
    ...streets.flat(),
    ...places
      .filter(({ type }) => type === "city")
      .map(({ name, context, lon, lat }) => ({ name, context, go: () => onChoose([lon, lat], name, false) })),
  ];
}
