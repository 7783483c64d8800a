/** Search results from the imported cities: their names, streets and addresses. */
import { cityApi } from "../api/cities";
import { asSentence } from "../api/client";
import type { City } from "../api/types";
import { boundingBox } from "../map/geometry";
import type { SearchResult } from "../panels/search";
import { countOf } from "../shared/numbers";
import { reportError } from "../shared/toasts";
import { openCity, type State } from "../state/state";
import type { CityView } from "./city-view";

const MAX_COMPLETIONS = 4;

const hasWord = (name: string, start: string) => ` ${name}`.toLowerCase().includes(` ${start.toLowerCase()}`);

export async function suggestInCities(text: string, state: State, view: CityView): Promise<SearchResult[]> {
  const open = openCity(state);
  const cities = state.cities
    .filter(({ title }) => hasWord(title, text))
    .map((city) => ({
      name: city.title,
      context: `Streets, and ${countOf(city.today, "incident")} today`,
      go: () => view.enter(city),
    }));
  const show = (shape: GeoJSON.Geometry) => {
    view.layers?.showFound([shape]);
    view.flyTo(boundingBox([shape]));
  };
  return [...cities, ...(open ? await findInCity(text, open, view.layers?.streets.names ?? [], show) : [])];
}

/** The geocoder needs a whole name, so the `streets` on the map complete one that is half typed. */
export async function findInCity(
  text: string,
  city: City,
  streets: string[],
  onChoose: (shape: GeoJSON.Geometry, name: string) => void,
): Promise<SearchResult[]> {
  const completed = streets
    .filter((street) => hasWord(street, text))
    .slice(0, MAX_COMPLETIONS)
    .map((street) => ({
      name: street,
      context: city.title,
      go: () =>
        void cityApi
          .geocode(city.name, street)
          .then(({ geometry }) => geometry && onChoose(geometry, street), reportError),
    }));
  if (completed.length > 0) return completed;
  const { geometry, properties } = await cityApi.geocode(city.name, text.slice(0, 200));
  const context = [city.title, properties.reason].filter(Boolean).join(": ");
  if (!geometry) return [`${asSentence(context)} Try a street, or two that cross.`];
  const name = properties.places.join("; ");
  return [{ name, context, go: () => onChoose(geometry, name) }];
}
