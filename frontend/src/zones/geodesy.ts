/** Distances on the globe, and shapes that are so many metres wide. Positions are [longitude, latitude]. */
import { LngLat } from "maplibre-gl";

export type Vertex = [lon: number, lat: number];

const EARTH_RADIUS = 6_371_008.8;
const CIRCLE_STEPS = 72;
const RADIANS = Math.PI / 180;

export const metresBetween = (a: Vertex, b: Vertex) => LngLat.convert(a).distanceTo(LngLat.convert(b));

/** Returns the same place on the copy of the world that is nearest to a longitude. */
export const nearestCopy = (near: number, [lon, lat]: Vertex): Vertex => [
  lon + 360 * Math.round((near - lon) / 360),
  lat,
];

/** Longitudes run past ±180° instead of jumping, so that each edge takes the short way. */
export function unwrapLongitudes(vertices: Vertex[]): Vertex[] {
  const line: Vertex[] = [];
  for (const vertex of vertices) line.push(nearestCopy((line.at(-1) ?? vertex)[0], vertex));
  return line;
}

/** Returns the point at a distance and bearing (in degrees clockwise from north) from another. */
export function destination([lon, lat]: Vertex, metres: number, bearing: number): Vertex {
  const { sin, cos, asin, atan2 } = Math;
  const [arc, from, course] = [metres / EARTH_RADIUS, lat * RADIANS, bearing * RADIANS];
  const to = asin(sin(from) * cos(arc) + cos(from) * sin(arc) * cos(course));
  const east = atan2(sin(course) * sin(arc) * cos(from), cos(arc) - sin(from) * sin(to));
  return [lon + east / RADIANS, to / RADIANS];
}

export function circle(centre: Vertex, metres: number): GeoJSON.Polygon {
  const ring = Array.from({ length: CIRCLE_STEPS }, (_, n) =>
    destination(centre, metres, (-360 * n) / CIRCLE_STEPS),
  );
  return { type: "Polygon", coordinates: [[...ring, ring[0]!]] };
}

/** Returns the first point at which a ring crosses itself, or null. */
export function selfCrossing(ring: Vertex[]): Vertex | null {
  const edges = ring.map((from, n) => [from, ring[(n + 1) % ring.length]!] as const);
  for (const [n, [[ax, ay], [bx, by]]] of edges.entries()) {
    for (const [[cx, cy], [dx, dy]] of edges.slice(n + 2, n === 0 ? -1 : undefined)) {
      const turn = (bx - ax) * (dy - cy) - (by - ay) * (dx - cx);
      const alongFirst = ((cx - ax) * (dy - cy) - (cy - ay) * (dx - cx)) / turn;
      const alongSecond = ((cx - ax) * (by - ay) - (cy - ay) * (bx - ax)) / turn;
      if ([alongFirst, alongSecond].every((share) => share > 0 && share < 1))
        return [ax + alongFirst * (bx - ax), ay + alongFirst * (by - ay)];
    }
  }
  return null;
}
