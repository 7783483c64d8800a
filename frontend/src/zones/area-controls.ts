/** The zone editor's controls for the area: its shape, its size and a hint on what to do next. */
import { COUNTRIES } from "virtual:outlines";

import type { Area } from "../api/types";
import { byId, fill, html } from "../shared/dom";
import type { AppStore } from "../state/state";
import type { Store } from "../state/store";
import { blank, crossingOf, problemOf, type Sketch } from "./sketch";

const KILOMETRE = 1000;
const DEFAULT_METRES = {
  city: { circle: 500, route: 100 },
  world: { circle: 100 * KILOMETRE, route: 20 * KILOMETRE },
};
const HINTS: Record<Area["type"], string> = {
  circle: "Click the map to place it, then drag its centre or its rim.",
  polygon: "Click the map at each corner. Drag a corner to move it, or click an edge to add one.",
  route: "Click the map at each bend. Drag a point to move it, or click the line to add one.",
  country: "Choose it below, or click it on the map.",
  city: "Everything within the city's outline.",
};
const TOO_COMPLEX = "This shape is too intricate to edit here. Click the map to draw a new one in its place.";

const forPointer = (hint: string) =>
  matchMedia("(pointer: coarse)").matches ? hint.replaceAll("Click", "Tap").replaceAll("click", "tap") : hint;

/** Returns an empty sketch whose size suits a city's streets or the world. */
export const defaultSketch = (type: Area["type"], isInCity: boolean) =>
  blank(type, DEFAULT_METRES[isInCity ? "city" : "world"][type === "route" ? "route" : "circle"]);

export function mountAreaControls(sketches: Store<Sketch>, store: AppStore): void {
  const [size, unit] = [byId<HTMLInputElement>("zone-size"), byId<HTMLSelectElement>("zone-unit")];
  const pickers = {
    country: byId<HTMLSelectElement>("zone-country"),
    city: byId<HTMLSelectElement>("zone-city"),
  };
  const offer = (picker: HTMLSelectElement, options: [value: string, name: string][]) =>
    fill(
      picker,
      picker.options[0],
      ...options
        .sort((a, b) => a[1].localeCompare(b[1]))
        .map(([value, name]) => html("option", { value }, name)),
    );

  offer(
    pickers.country,
    COUNTRIES.map(({ id, name }) => [id, name]),
  );
  store.watch(
    ({ cities }) => cities.map(({ name, title }): [string, string] => [name, title]),
    (cities) => {
      offer(pickers.city, cities).value = sketches.state.chosen;
      document.querySelector("input[name=shape][value=city]")!.closest("label")!.hidden = cities.length === 0;
    },
  );
  for (const picker of Object.values(pickers))
    picker.addEventListener("change", () => sketches.update({ chosen: picker.value }));

  const radios = [...document.querySelectorAll<HTMLInputElement>("input[name=shape]")];
  for (const radio of radios) {
    radio.addEventListener("change", () => {
      const { city, cities } = store.state;
      const type = radio.value as Area["type"];
      const chosen = type === "city" ? (city ?? cities[0]?.name ?? "") : "";
      sketches.update({ ...defaultSketch(type, city !== null), chosen });
    });
  }
  const typed = () => Math.round(size.valueAsNumber * Number(unit.value));
  for (const control of [size, unit])
    control.addEventListener("input", () => typed() > 0 && sketches.update({ metres: typed() }));
  byId("zone-undo").addEventListener("click", () =>
    sketches.update({ vertices: sketches.state.vertices.slice(0, -1) }),
  );
  byId("zone-clear").addEventListener("click", () => sketches.update({ vertices: [], fixedShape: null }));

  sketches.watch(
    (sketch) => sketch,
    (sketch) => {
      const { type, metres, chosen, vertices, fixedShape } = sketch;
      for (const radio of radios) radio.checked = radio.value === type;
      for (const part of document.querySelectorAll<HTMLElement>("#zone [data-shapes]"))
        part.hidden = !part.dataset.shapes!.split(" ").includes(type);
      for (const picker of Object.values(pickers)) picker.value = chosen;
      size.disabled = type !== "circle" && type !== "route"; // an invalid hidden field would block the form
      if (typed() !== metres) {
        unit.value = `${metres < 2 * KILOMETRE ? 1 : KILOMETRE}`;
        size.value = `${metres / Number(unit.value)}`;
      }
      fill(byId("zone-size-name"), type === "route" ? "Width" : "Radius");
      fill(byId("zone-hint"), forPointer(fixedShape ? TOO_COMPLEX : HINTS[type]));
      fill(byId("zone-points"), `${vertices.length} point${vertices.length === 1 ? "" : "s"}`);
      // An unfinished shape is not reported until Save is pressed.
      fill(byId("zone-fault"), crossingOf(sketch) && problemOf(sketch));
    },
  );
}
