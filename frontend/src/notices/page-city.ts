/** The page's city and its small map. This is a separate module so that MapLibre can load on demand. */
import type { CityProfile } from "../api/types";
import { byId } from "../shared/dom";

export const pageCity = (): CityProfile => JSON.parse(byId("small-map").dataset.city!);

/** Loads and opens the map. Its code is large, so the page's controls do not wait for it. */
export const openSmallMap = async () => (await import("./small-map")).SmallMap.open(pageCity());
