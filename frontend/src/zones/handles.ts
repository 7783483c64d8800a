/** The handles by which a mouse, a finger or the arrow keys reshape a sketch. */
import { Marker, type MapLibreMap } from "maplibre-gl";

import { html } from "../shared/dom";
import type { Store } from "../state/store";
import { destination, metresBetween, nearestCopy, type Vertex } from "./geodesy";
import type { Sketch } from "./sketch";

const KEY_PIXELS = 8;
const ARROWS: Record<string, Vertex> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const EAST = 90;

/** A circle's second handle is on its rim. */
function placesOf({ type, vertices, metres }: Sketch): Vertex[] {
  const [centre] = vertices;
  return type === "circle" && centre ? [centre, destination(centre, metres, EAST)] : vertices;
}

export class Handles {
  private readonly markers: Marker[] = [];

  constructor(
    private readonly map: MapLibreMap,
    private readonly sketches: Store<Sketch>,
  ) {
    sketches.watch(
      (sketch) => [sketch.type, placesOf(sketch)],
      () => this.show(),
    );
  }

  private show(): void {
    const { type } = this.sketches.state;
    const places = placesOf(this.sketches.state);
    for (const marker of this.markers.splice(places.length)) marker.remove();
    for (const [index, place] of places.entries()) {
      const element = (this.markers[index] ??= this.handle(index, place)).setLngLat(place).getElement();
      const name = type === "circle" ? ["Centre", "Rim"][index] : `Point ${index + 1}`;
      element.ariaLabel =
        element.title = `${name}. Drag it, or use the arrow keys.${type === "circle" ? "" : " Delete or a double click removes it."}`;
    }
  }

  private handle(index: number, place: Vertex): Marker {
    const element = html("button", { type: "button", class: "handle" });
    const marker = new Marker({ element, draggable: true }).setLngLat(place).addTo(this.map);
    marker.on("drag", () => this.move(index, marker.getLngLat().toArray()));
    element.addEventListener("click", (event) => {
      event.stopPropagation(); // The map would add a point under it.
      element.focus();
    });
    // The second click of a double click on the map lands on the handle that the first has made.
    let presses = 0;
    element.addEventListener("pointerdown", () => presses++);
    element.addEventListener("dblclick", () => presses > 1 && this.remove(index));
    element.addEventListener(
      "keydown",
      (event) => {
        const step = ARROWS[event.key];
        if (!step && event.key !== "Delete" && event.key !== "Backspace") return;
        event.preventDefault();
        event.stopImmediatePropagation(); // The map would pan.
        if (!step) return this.remove(index);
        const { x, y } = this.map.project(marker.getLngLat());
        this.move(index, this.map.unproject([x + step[0] * KEY_PIXELS, y + step[1] * KEY_PIXELS]).toArray());
      },
      { capture: true },
    );
    return marker;
  }

  private move(index: number, to: Vertex): void {
    const { type, vertices } = this.sketches.state;
    if (type === "circle" && index === 1)
      this.sketches.update({ metres: Number(metresBetween(vertices[0]!, to).toPrecision(3)) });
    else
      this.sketches.update({
        vertices: vertices.map((old, n) => (n === index ? nearestCopy(old[0], to) : old)),
      });
  }

  private remove(index: number): void {
    const { type, vertices } = this.sketches.state;
    if (type === "circle") return;
    this.sketches.update({ vertices: vertices.filter((_, n) => n !== index) });
    (this.markers[Math.min(index, this.markers.length - 1)]?.getElement() ?? this.map.getCanvas()).focus();
  }
}
