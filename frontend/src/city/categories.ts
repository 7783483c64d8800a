/** The categories of notices, read from the page's SVG symbols, and their pins on the map. */
import type { MapLibreMap } from "maplibre-gl";

import type { Drawable } from "../api/types";
import { svg } from "../shared/dom";
import { cssColor } from "../shared/preferences";

const PIN_PIXELS = 28;
const PIN_PIXEL_RATIO = 2;

export interface Category {
  id: string;
  name: string;
  /** The name of a colour in `tokens.css`. */
  color: string;
  outline: string;
}

const NONE = "uncategorized";

export const CATEGORIES = new Map(
  [...(document.getElementById("categories")?.querySelectorAll("symbol") ?? [])].map((symbol) => {
    const { id = "", name = "", color = "" } = symbol.dataset;
    return [id, { id, name, color, outline: symbol.firstElementChild!.getAttribute("d")! }];
  }),
);

export const categoriesOf = ({ categories }: Drawable) => (categories.length > 0 ? categories : [NONE]);

/** Returns the first category, which is the most specific and decides the colour and the symbol. */
export const mainCategory = (each: Drawable): Category =>
  CATEGORIES.get(each.categories[0] ?? NONE) ?? CATEGORIES.get(NONE)!;

export function categoryIcon({ id, color }: Category): SVGElement {
  const attributes = { class: "icon category", style: `--category: var(--${color})`, "aria-hidden": "true" };
  return svg("svg", attributes, svg("use", { href: `#category-${id}` }));
}

export const pinName = ({ id }: Category, isApproximate: boolean) => `${id}${isApproximate ? "?" : ""}`;

/** Draws a disc with the category's symbol. The pin of an approximate place is hollow and dashed. */
function drawPin({ color, outline }: Category, isApproximate: boolean): ImageData {
  const side = PIN_PIXELS * PIN_PIXEL_RATIO;
  const context = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true })!;
  const [own, paper] = [cssColor(color), cssColor("surface")];
  context.scale(PIN_PIXEL_RATIO, PIN_PIXEL_RATIO);
  context.arc(PIN_PIXELS / 2, PIN_PIXELS / 2, PIN_PIXELS / 2 - 2, 0, 2 * Math.PI);
  const [fillStyle, strokeStyle] = isApproximate ? [paper, own] : [own, paper];
  Object.assign(context, { fillStyle, strokeStyle, lineWidth: 1.6, lineJoin: "round" });
  context.setLineDash(isApproximate ? [3.5, 2.8] : []);
  context.fill();
  context.stroke();
  context.setLineDash([]);
  context.lineCap = "round";
  context.translate(PIN_PIXELS / 2 - 8, PIN_PIXELS / 2 - 8);
  context.stroke(new Path2D(outline));
  return context.getImageData(0, 0, side, side);
}

/** Adds or updates the image of every pin, in the current light or dark colours. */
export function addPinImages(map: MapLibreMap): void {
  for (const category of CATEGORIES.values()) {
    for (const isApproximate of [false, true]) {
      const [name, image] = [pinName(category, isApproximate), drawPin(category, isApproximate)];
      if (map.hasImage(name)) map.updateImage(name, image);
      else map.addImage(name, image, { pixelRatio: PIN_PIXEL_RATIO });
    }
  }
}
