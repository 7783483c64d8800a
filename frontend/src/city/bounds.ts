/** Decides whether the map is inside a city. */
import type { Bbox, CityProfile } from "../api/types";
import { boxesOverlap, degreesPerPixel, longitudeScale, padBox } from "../map/geometry";
import { clamp } from "../shared/numbers";
import type { Camera } from "../state/state";

/** A city opens once it is this many pixels across. */
const OPENING_PIXELS = 180;
const NEAR_PIXELS = 350;

export const STREET_ZOOM = 18.5;

export function openingZoom({ bounds: [west, south, east, north] }: CityProfile): number {
  const across = Math.max(east - west, (north - south) / longitudeScale(south));
  return clamp(Math.log2((OPENING_PIXELS * degreesPerPixel(0)) / across), 5, 12);
}

/** Returns the city under the centre or else one near it. With `preferFirst`, the first that is near. */
export function cityAt<C extends CityProfile>(
  cities: C[],
  camera: Camera | null,
  preferFirst = false,
): C | undefined {
  if (!camera) return undefined;
  const centre: Bbox = [camera.lon, camera.lat, camera.lon, camera.lat];
  const within = (pixels: number) =>
    cities.find(
      (city) =>
        camera.zoom >= openingZoom(city) &&
        boxesOverlap(city.bounds, padBox(centre, pixels * degreesPerPixel(camera.zoom))),
    );
  return (preferFirst ? undefined : within(0)) ?? within(NEAR_PIXELS);
}
