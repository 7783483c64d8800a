/** A sketch is a zone's area while it is being drawn. These are pure functions of it. */
import type { Area } from "../api/types";
import { circle, nearestCopy, selfCrossing, unwrapLongitudes, type Vertex } from "./geodesy";

/** A shape with more corners than this came from a file, and is kept or drawn anew, not edited. */
const MAX_HANDLES = 200;

const MIN_METRES = 10;
const MAX_KILOMETRES = { radius: 2000, width: 100 };

export interface Sketch {
  type: Area["type"];
  /** A circle's centre, a polygon's corners or a route's bends. */
  vertices: Vertex[];
  /** A circle's radius, or a route's width. */
  metres: number;
  /** The country or the city. */
  chosen: string;
  /** A polygon or a route that is too intricate for handles. */
  fixedShape: GeoJSON.Geometry | null;
}

export const blank = (type: Area["type"], metres: number): Sketch => ({
  type,
  metres,
  vertices: [],
  chosen: "",
  fixedShape: null,
});

export const isDrawn = ({ type }: Sketch) => type !== "country" && type !== "city";

function verticesOf(shape: GeoJSON.Geometry): Vertex[] {
  if (shape.type === "LineString") return shape.coordinates as Vertex[];
  const isPlain = shape.type === "Polygon" && shape.coordinates.length === 1;
  return isPlain ? (shape.coordinates[0]!.slice(0, -1) as Vertex[]) : [];
}

export function sketchOf(area: Area): Sketch {
  if (area.type === "circle") return { ...blank(area.type, area.radius_m), vertices: [[area.lon, area.lat]] };
  if (area.type === "country") return { ...blank(area.type, 0), chosen: area.country };
  if (area.type === "city") return { ...blank(area.type, 0), chosen: area.city };
  const vertices = unwrapLongitudes(verticesOf(area.geometry));
  const isEditable = vertices.length > 0 && vertices.length <= MAX_HANDLES;
  const shape = isEditable ? { vertices } : { fixedShape: area.geometry };
  return { ...blank(area.type, area.type === "route" ? area.width_m : 0), ...shape };
}

/** Moves a circle to the point, or adds the point to another shape, at `index` or at the end. */
export function withPoint(sketch: Sketch, point: Vertex, index = sketch.vertices.length): Sketch {
  const { type, vertices } = sketch;
  if (type === "circle") return { ...sketch, vertices: [point] };
  const vertex = nearestCopy((vertices[index - 1] ?? point)[0], point);
  return {
    ...sketch,
    fixedShape: null,
    vertices: [...vertices.slice(0, index), vertex, ...vertices.slice(index)],
  };
}

export function outlineOf({ type, vertices, metres, fixedShape }: Sketch): GeoJSON.Geometry | null {
  const [first] = vertices;
  if (!first) return fixedShape;
  if (type === "circle") return circle(first, metres);
  if (type === "polygon" && vertices.length > 2)
    return { type: "Polygon", coordinates: [[...vertices, first]] };
  return vertices.length > 1 ? { type: "LineString", coordinates: vertices } : null;
}

export const crossingOf = ({ type, vertices }: Sketch) =>
  type === "polygon" ? selfCrossing(vertices) : null;

/** Says what must be done before the sketch can be saved, or returns null. */
export function problemOf(sketch: Sketch): string | null {
  const { type, vertices, metres, chosen, fixedShape } = sketch;
  if (!isDrawn(sketch)) return chosen ? null : `Choose a ${type}.`;
  const size = type === "circle" ? "radius" : "width";
  if (type !== "polygon" && (metres < MIN_METRES || metres > 1000 * MAX_KILOMETRES[size]))
    return `The ${size} must be between ${MIN_METRES} m and ${MAX_KILOMETRES[size]} km.`;
  if (fixedShape) return null;
  if (type === "circle")
    return vertices.length > 0 ? null : "Place the circle: click the map, or search for a place.";
  if (type === "route") return vertices.length > 1 ? null : "A route needs at least 2 points.";
  if (vertices.length < 3) return "A polygon needs at least 3 corners.";
  return crossingOf(sketch) && "The outline crosses itself at the red mark. Move or remove a corner.";
}

/** Converts a sketch for which `problemOf` is null into a zone's area. */
export function areaOf(sketch: Sketch): Area {
  const { type, vertices, metres, chosen } = sketch;
  if (type === "country") return { type, country: chosen };
  if (type === "city") return { type, city: chosen };
  if (type === "polygon") return { type, geometry: outlineOf(sketch)! };
  if (type === "route") return { type, geometry: outlineOf(sketch)!, width_m: metres };
  const [lon, lat] = nearestCopy(0, vertices[0]!);
  return { type, lat, lon, radius_m: metres };
}
