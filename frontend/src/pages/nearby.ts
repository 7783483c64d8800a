/** The Near me page. Its form works without scripts; this adds the map and avoids reloads. */
import type { Bbox, Position } from "../api/types";
import { boundingBox } from "../map/geometry";
import { openSmallMap } from "../notices/page-city";
import { byId } from "../shared/dom";
import { refreshLiveParts } from "../shared/refresh";
import { mountCopyButtons } from "../shared/widgets";

const DECIMALS = 4; // about ten metres

export async function mountNearbyPage(): Promise<void> {
  const form = document.querySelector<HTMLFormElement>("#nearby");
  if (!form) return;
  const field = (name: string) => form.elements.namedItem(name) as HTMLInputElement;
  let draw = () => {};
  let searching = Promise.resolve();

  function search(): void {
    const given = [...new FormData(form!)].filter(([, value]) => value) as [string, string][];
    history.replaceState(null, "", `${location.pathname}?${new URLSearchParams(given)}`);
    // One at a time, or a slow answer could replace a later one.
    searching = searching.then(refreshLiveParts).then(() => draw());
  }

  /** A typed address and a picked point replace each other. */
  function pick(point: Position | null): void {
    for (const name of ["lat", "lon"] as const)
      Object.assign(field(name), { disabled: !point, value: point?.[name].toFixed(DECIMALS) ?? "" });
    field("choice").disabled = true;
    if (point) field("address").value = "";
  }

  mountCopyButtons();
  field("address").addEventListener("input", () => pick(null));
  form.addEventListener("change", ({ target }) => target !== field("address") && search());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (matchMedia("(pointer: coarse)").matches) field("address").blur(); // The keyboard hides the answer.
    search();
    // On a small phone the answer may still begin below the edge.
    void searching.then(() => byId("found").querySelector("li, p")?.scrollIntoView({ block: "nearest" }));
  });

  const [smallMap, { ZoneLayers }] = await Promise.all([openSmallMap(), import("../zones/layers")]);
  if (!smallMap) return;
  const { map } = smallMap;
  const layers = new ZoneLayers(map);
  draw = () => {
    const circle: GeoJSON.Feature<GeoJSON.Geometry, Position & { around: string | null }> | null = JSON.parse(
      byId("found").dataset.circle!,
    );
    const box: Bbox | null = circle && boundingBox([circle.geometry]);
    layers.showSketch(circle?.geometry ?? null);
    layers.showCentre(circle && !circle.properties.around ? circle.properties : null);
    smallMap.follow(box);
  };
  draw();

  const choose = ({ lat, lng }: { lat: number; lng: number }) => {
    pick({ lat, lon: lng });
    search();
  };
  byId("small-map").classList.add("picking");
  map.on("click", ({ lngLat }) => choose(lngLat.wrap()));
  map.getCanvas().addEventListener("keydown", ({ key }) => key === "Enter" && choose(map.getCenter().wrap()));
}
