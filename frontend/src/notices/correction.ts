/** The form that corrects a notice. The server renders it again after each change. */
import type { LngLat } from "maplibre-gl";

import type { Correction } from "../api/cities";
import { byId } from "../shared/dom";

const POSITION = /^(-?\d+\.\d+), *(-?\d+\.\d+)$/;

const form = () => byId<HTMLFormElement>("correction");
const added = () => byId<HTMLTextAreaElement>("added-places");
const addedLines = () =>
  added()
    .value.split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function read(): Correction {
  const data = new FormData(form());
  const all = (name: string) => data.getAll(name) as string[];
  const [ends, places] = [all("end"), all("for")];
  return {
    places: [...all("kept").map((place) => JSON.parse(place)), ...addedLines()],
    periods: all("start").map((start, n) => ({
      start: `${start}:00`,
      end: ends[n] ? `${ends[n]}:00` : null,
      place: places[n],
    })),
    status: data.get("status") as string,
    categories: all("category"),
    city_wide: data.has("city_wide"),
  };
}

export class CorrectionForm {
  private before: Correction = {};
  private pristine: Node | null = null;

  get isOpen(): boolean {
    return this.pristine !== null;
  }

  open(): void {
    this.pristine = form().cloneNode(true);
    this.before = read();
    this.setOpen(true);
    added().focus();
  }

  /** Forgets whatever was typed. */
  close(): void {
    if (!this.pristine) return;
    form().replaceWith(this.pristine);
    this.pristine = null;
    this.setOpen(false);
    byId("correct").focus();
  }

  /** Returns only the changed fields, so that the others still follow the notice's text. */
  changes(): Correction {
    const differs = ([name, value]: [string, unknown]) =>
      JSON.stringify(value) !== JSON.stringify(this.before[name as keyof Correction]);
    return Object.fromEntries(Object.entries(read()).filter(differs));
  }

  addPeriod(): void {
    const list = byId("periods");
    list.append(byId<HTMLTemplateElement>("blank-period").content.cloneNode(true));
    list.lastElementChild?.querySelector("input")?.focus();
  }

  addPosition({ lat, lng }: LngLat): void {
    added().value = [...addedLines(), `${lat.toFixed(6)}, ${lng.toFixed(6)}`, ""].join("\n");
  }

  /** Returns the added places that are coordinates. */
  positions(): GeoJSON.Point[] {
    return (this.isOpen ? addedLines() : []).flatMap((line) => {
      const [, lat, lon] = POSITION.exec(line) ?? [];
      return lat ? [{ type: "Point", coordinates: [Number(lon), Number(lat)] }] : [];
    });
  }

  validate(): boolean {
    const most = Number(form().dataset.maxCategories);
    const isOver = read().categories!.length > most;
    if (isOver) this.showError(`Choose at most ${most} categories.`);
    return !isOver;
  }

  showError(text: string): void {
    Object.assign(byId("correction-fault"), { textContent: text, hidden: false });
  }

  private setOpen(isOpen: boolean): void {
    form().hidden = !isOpen;
    byId("correct").ariaExpanded = String(isOpen);
    byId("small-map").classList.toggle("picking", isOpen);
  }
}
