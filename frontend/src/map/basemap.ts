/** Reports the map's errors, including those of the optional base map. */
import type { MapLibreMap } from "maplibre-gl";

import { reportError, setToast } from "../shared/toasts";

const TILE_TIMEOUT_MS = 10_000;

/**
 * Reports the map's errors, and says when its base map fails.
 *
 * MapLibre raises no error for a tile that is not found or never comes, so the tiles themselves are watched.
 */
export function reportMapErrors(map: MapLibreMap): void {
  const requested = new Set<{ state: string }>();
  let hasErred = false;
  let timer: number | undefined;

  const updateWarning = (isOverdue: boolean) => {
    const states = new Set([...requested].map(({ state }) => state));
    const hasFailed = hasErred || states.has("errored") || (isOverdue && states.has("loading"));
    // A regional base map may lack some tiles, so missing ones count only if none has loaded.
    const part = !states.has("loaded") ? "The" : hasErred ? "Part of the" : null;
    const text = `${part} base map does not load, so the bundled outlines are shown.`;
    if (hasFailed && part) setToast("basemap", { text, tone: "warning" });
    else if (states.has("loaded")) setToast("basemap", null);
    if (isOverdue) return;
    clearTimeout(timer);
    requested.clear();
    [hasErred, timer] = [false, undefined];
  };

  map.on("sourcedataloading", ({ sourceId, tile }) => {
    if (sourceId !== "basemap" || !tile) return;
    requested.add(tile);
    timer ??= setTimeout(updateWarning, TILE_TIMEOUT_MS, true);
  });
  map.on("idle", () => updateWarning(false));
  map.on("error", (event) => {
    if ("sourceId" in event && event.sourceId === "basemap") hasErred = true;
    else reportError(event.error);
  });
}
