/** Bounding boxes, midpoints and scale for GeoJSON shapes. Coordinates are in degrees. */
import type { Bbox } from "../api/types";

type Simple = GeoJSON.Point | GeoJSON.LineString | GeoJSON.Polygon;

export const TILE_PIXELS = 512;
export const METRES_PER_DEGREE = 111_320;

export const degreesPerPixel = (zoom: number) => 360 / TILE_PIXELS / 2 ** zoom;
export const longitudeScale = (lat: number) => Math.cos((lat * Math.PI) / 180);

export const boxCentre = ([west, south, east, north]: Bbox): [number, number] => [
  (west + east) / 2,
  (south + north) / 2,
];

export const padBox = ([west, south, east, north]: Bbox, by: number): Bbox => [
  west - by,
  south - by,
  east + by,
  north + by,
];

export const boxesOverlap = (a: Bbox, b: Bbox) =>
  a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];

export function partsOf(shape: GeoJSON.Geometry): Simple[] {
  if (shape.type === "GeometryCollection") return shape.geometries.flatMap(partsOf);
  if (!shape.type.startsWith("Multi")) return [shape as Simple];
  const type = shape.type.slice("Multi".length);
  return shape.coordinates.map((coordinates) => ({ type, coordinates }) as Simple);
}

export function verticesOf(part: Simple): GeoJSON.Position[] {
  if (part.type === "Point") return [part.coordinates];
  return part.type === "LineString" ? part.coordinates : (part.coordinates[0] ?? []);
}

export function boundingBox(shapes: GeoJSON.Geometry[]): Bbox | null {
  const { min, max } = Math;
  let [west, south, east, north] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x = 0, y = 0] of shapes.flatMap(partsOf).flatMap(verticesOf))
    [west, south, east, north] = [min(west, x), min(south, y), max(east, x), max(north, y)];
  return west <= east ? [west, south, east, north] : null;
}

/** Like `boundingBox`, but rejoins shapes that were cut at the antimeridian, so east may pass 180°. */
export function boundingBoxAcrossAntimeridian(shapes: GeoJSON.Geometry[]): Bbox | null {
  const plain = boundingBox(shapes);
  const coordinates = shapes
    .flatMap(partsOf)
    .flatMap(verticesOf)
    .map(([x = 0, y = 0]) => [x < 0 ? x + 360 : x, y]);
  const joined = boundingBox([{ type: "LineString", coordinates }]);
  return plain && joined && plain[2] - plain[0] > Math.max(joined[2] - joined[0], 180) ? joined : plain;
}

function lineMidpoint(line: GeoJSON.Position[]): GeoJSON.Position {
  const steps = line.slice(1).map(([x = 0, y = 0], n) => {
    const [fromX = 0, fromY = 0] = line[n]!;
    return { x, y, dx: x - fromX, dy: y - fromY, length: Math.hypot(x - fromX, y - fromY) };
  });
  let left = steps.reduce((sum, { length }) => sum + length, 0) / 2;
  const step = steps.find(({ length }) => (left -= length) < 0);
  return step ? [step.x + (step.dx * left) / step.length, step.y + (step.dy * left) / step.length] : line[0]!;
}

/** Returns where a shape's pins go: on each of its points, and in the middle of its largest other part. */
export function anchorsOf(shape: GeoJSON.Geometry): GeoJSON.Position[] {
  const parts = partsOf(shape);
  const points = parts.filter((part) => part.type === "Point").map(({ coordinates }) => coordinates);
  const [largest] = parts
    .filter((part) => part.type !== "Point")
    .map((part) => ({ part, box: boundingBox([part])! }))
    .sort(({ box: a }, { box: b }) => b[2] - b[0] + b[3] - b[1] - (a[2] - a[0] + a[3] - a[1]));
  if (!largest) return points;
  const { part, box } = largest;
  return [...points, part.type === "LineString" ? lineMidpoint(part.coordinates) : boxCentre(box)];
}
