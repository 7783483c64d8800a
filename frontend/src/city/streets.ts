/** Loads the ground and the streets of whichever cities are in view. */
import type { MapLibreMap } from "maplibre-gl";

import { cityApi } from "../api/cities";
import type { Bbox, CityProfile, NamedFeatures } from "../api/types";
import { setFeatures } from "../map/sources";
import { reportError } from "../shared/notices";
import { clamp } from "../shared/numbers";
import { degreesPerPixel, grown, overlap } from "./geometry";

/** A city with fewer streets than this is loaded whole, and once. */
const SMALL_CITY = 400;
const FINEST = 16;
/** Boxes are whole steps of so many pixels, so that a short pan asks for nothing. */
const STEP_PIXELS = 512;

/** Remembers its answers for as long as each round asks for them again. */
class Rounds<T> {
  private kept = new Map<string, Promise<T>>();

  /** Null if this round is the same as the last, or a later one has overtaken it. */
  async load(wanted: [key: string, load: () => Promise<T>][]): Promise<T[] | null> {
    if (wanted.length === this.kept.size && wanted.every(([key]) => this.kept.has(key))) return null;
    const round = new Map(wanted.map(([key, load]) => [key, this.kept.get(key) ?? load()]));
    this.kept = round;
    const answers = await Promise.all(round.values()).catch((error) => {
      round.clear(); // The next move tries again.
      throw error;
    });
    return this.kept === round ? answers : null;
  }
}

export class Streets {
  /** By city. */
  readonly outlines = new Map<string, GeoJSON.Geometry>();
  private readonly grounds = new Rounds<GeoJSON.Feature[]>();
  private readonly lines = new Rounds<NamedFeatures>();
  private cities: CityProfile[] = [];
  private loaded: NamedFeatures["features"] = [];

  constructor(
    private readonly map: MapLibreMap,
    private readonly onOutlines: () => void,
  ) {
    map.on("moveend", () => this.show(this.cities));
  }

  /** The names of the streets around the view. */
  get names(): string[] {
    return [...new Set(this.loaded.map(({ properties }) => properties.name))];
  }

  show(cities: CityProfile[]): void {
    this.cities = cities;
    const zoom = Math.floor(clamp(this.map.getZoom(), 0, FINEST));
    const box = this.boxAt(zoom);
    const inView = cities.filter(({ bounds }) => overlap(bounds, box));
    Promise.all([this.loadGround(inView), this.loadStreets(inView, box, zoom)]).catch(reportError);
  }

  private boxAt(zoom: number): Bbox {
    const step = STEP_PIXELS * degreesPerPixel(zoom);
    const view = this.map.getBounds();
    const turns = this.map.getCenter().lng - this.map.getCenter().wrap().lng;
    const seen: Bbox = [view.getWest() - turns, view.getSouth(), view.getEast() - turns, view.getNorth()];
    return grown(seen, step / 4).map((degrees, n) => {
      const limit = n % 2 ? 90 : 180;
      return clamp((n < 2 ? Math.floor : Math.ceil)(degrees / step) * step, -limit, limit);
    }) as Bbox;
  }

  private async loadGround(cities: CityProfile[]): Promise<void> {
    const load = async (name: string): Promise<GeoJSON.Feature[]> => {
      const [geometry, landmarks] = await Promise.all([cityApi.outline(name), cityApi.landmarks(name)]);
      this.outlines.set(name, geometry);
      return [{ type: "Feature", geometry, properties: { class: "outline" } }, ...landmarks.features];
    };
    const grounds = await this.grounds.load(cities.map(({ name }) => [name, () => load(name)]));
    if (!grounds) return;
    setFeatures(this.map, "ground", grounds.flat());
    this.onOutlines();
  }

  private async loadStreets(cities: CityProfile[], box: Bbox, zoom: number): Promise<void> {
    const answers = await this.lines.load(
      cities.map(({ name, bounds, counts }) => {
        const asked: [Bbox, number] = counts.street < SMALL_CITY ? [bounds, FINEST + 2] : [box, zoom + 0.5];
        return [`${name} ${asked}`, () => cityApi.streets(name, ...asked)];
      }),
    );
    if (!answers) return;
    this.loaded = answers.flatMap(({ features }) => features);
    setFeatures(this.map, "streets", this.loaded);
  }
}
