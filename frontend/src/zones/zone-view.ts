/** Connects the operator's zones to the map page: it draws them and runs the editor. */
import type { MapLibreMap } from "maplibre-gl";

import { cityApi } from "../api/cities";
import { api, asSentence, messageOf } from "../api/client";
import type { Zone } from "../api/types";
import { zoneApi } from "../api/zones";
import type { CityView } from "../city/city-view";
import { recentreBesidePanel } from "../map/camera";
import { boundingBoxAcrossAntimeridian } from "../map/geometry";
import type { Picking } from "../map/picking";
import { mountSearch } from "../panels/search";
import { byId, fill, html } from "../shared/dom";
import { reportError, setToast } from "../shared/toasts";
import { mountPanel } from "../shared/widgets";
import { NO_PANEL, openCity, type AppStore } from "../state/state";
import { Store } from "../state/store";
import { defaultSketch, mountAreaControls } from "./area-controls";
import { drawingPicker, suggestPoints } from "./drawing";
import { ZoneForm } from "./form";
import { circle, type Vertex } from "./geodesy";
import { Handles } from "./handles";
import { ZoneLayers } from "./layers";
import {
  areaOf,
  crossingOf,
  isDrawn,
  outlineOf,
  problemOf,
  sketchOf,
  withPoint,
  type Sketch,
} from "./sketch";

const NEW = "new";

export class ZoneView {
  private readonly sketches = new Store<Sketch>(defaultSketch("circle", false));
  private readonly form = new ZoneForm();
  private readonly layers: ZoneLayers | undefined;
  private zones: Zone[] = [];
  /** The sketch as the editor opened with it. */
  private untouched = this.sketches.state;

  constructor(
    private readonly store: AppStore,
    private readonly cityView: CityView,
    private readonly map: MapLibreMap | undefined,
    picking: Picking | undefined,
  ) {
    this.layers = map && new ZoneLayers(map);
    if (map && picking) this.followMap(map, picking);
    mountAreaControls(this.sketches, store);
    mountSearch("zone-search", (text) => {
      const open = openCity(store.state);
      const streets = open ? (cityView.layers?.streets.names ?? []) : [];
      return suggestPoints(text, open ? [open] : store.state.cities, streets, (...found) =>
        this.addFoundPoint(...found),
      );
    });
    this.sketches.watch(
      (sketch) => sketch,
      () => void this.drawSketch().catch(reportError),
    );

    const show = mountPanel("zone", () => {
      const isWork = this.sketches.state !== this.untouched && this.sketches.state.vertices.length > 2;
      if (!isWork || confirm("Close without saving what you drew?")) this.edit(null);
    });
    let isLinked = !store.state.camera;
    store.watch(
      (state) => state.zone,
      (id) => {
        show(id !== null);
        // A click on a row would open another panel, and the drawing would be lost.
        for (const sidebar of document.querySelectorAll<HTMLElement>(".sidebar")) sidebar.inert = id !== null;
        map?.doubleClickZoom[id ? "disable" : "enable"]();
        this.open(id, isLinked).catch(reportError);
        isLinked = false;
      },
    );
    store.watch(
      (state) => state.hidden.includes("zones"),
      () => this.drawZones(),
    );
    byId("zone-new").addEventListener("click", () => this.edit(NEW));
    byId("zone-remove").addEventListener("click", () => void this.attempt(() => this.remove()));
    this.form.element.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.attempt(() => this.save());
    });
  }

  private get edited(): Zone | undefined {
    return this.zones.find(({ properties }) => properties.id === this.store.state.zone);
  }

  private edit(zone: string | null): void {
    this.store.update({ ...NO_PANEL, zone, playing: false });
    if (!zone) return;
    setToast("zone", null);
    scrollTo(0, 0);
    if (this.map) recentreBesidePanel(this.map);
  }

  private followMap(map: MapLibreMap, picking: Picking): void {
    new Handles(map, this.sketches);
    picking.add((pixel) => {
      if (this.store.state.zone) return drawingPicker(map, this.sketches, pixel);
      const id = this.layers?.namedAt(pixel);
      const zone = this.zones.find(({ properties }) => properties.id === id)?.properties;
      return (
        zone && {
          describe: () => [
            html("strong", {}, zone.name),
            zone.description,
            html("div", { class: "muted" }, "Click to edit this zone."),
          ],
          inspect: () => this.edit(zone.id),
        }
      );
    });
  }

  /** Loads the zones afresh, since a command may have changed them, and fills the editor. */
  private async open(id: string | null, shouldFrame: boolean): Promise<void> {
    this.sketches.update(defaultSketch("circle", this.store.state.city !== null));
    fill(byId("zone-title"), id === NEW ? "New zone" : "Edit zone");
    fill(byId("zone-fault"));
    byId("zone-remove").hidden = id === NEW;
    this.form.element.hidden = true;
    const [zones, offered] = await Promise.all([
      zoneApi.zones(),
      id && Promise.all([zoneApi.choices(), zoneApi.targets()]),
    ]);
    if (id !== this.store.state.zone) return;
    this.zones = zones;
    this.drawZones();
    if (!offered) return;
    const { edited } = this;
    if (!edited && id !== NEW) {
      this.edit(null);
      return setToast("zone", { text: "That zone no longer exists.", tone: "warning" });
    }
    this.form.show(edited?.properties, offered[0].sources, offered[1]);
    this.form.element.hidden = false;
    if (edited) this.sketches.update(sketchOf(edited.properties.area));
    this.untouched = this.sketches.state;
    if (edited?.geometry && shouldFrame)
      this.cityView.flyTo(boundingBoxAcrossAntimeridian([edited.geometry]), 0);
  }

  private addFoundPoint(point: Vertex, name: string, isStreet: boolean): void {
    const { state: sketch } = this.sketches;
    const usual = (isInCity: boolean) => defaultSketch(sketch.type, isInCity).metres;
    const metres = sketch.metres === usual(!isStreet) ? usual(isStreet) : sketch.metres;
    this.sketches.update({ ...withPoint(sketch, point), metres });
    if (sketch.type === "circle") this.form.suggestName(name);
    else byId<HTMLInputElement>("zone-search").value = "";
    this.cityView.flyTo(
      boundingBoxAcrossAntimeridian([outlineOf(this.sketches.state) ?? circle(point, 5 * metres)]),
    );
  }

  private drawZones(): void {
    const isHidden = this.store.state.hidden.includes("zones");
    const { edited } = this;
    this.layers?.showZones(isHidden ? [] : this.zones.filter((zone) => zone !== edited));
  }

  private async drawSketch(): Promise<void> {
    const { state: sketch } = this.sketches;
    const { type, chosen, metres } = sketch;
    if (isDrawn(sketch) || !chosen)
      return this.layers?.showSketch(outlineOf(sketch), type === "route" ? metres : 0, crossingOf(sketch));
    const outline = await (type === "city" ? cityApi.outline(chosen) : api.countryOutline(chosen));
    if (sketch !== this.sketches.state) return;
    this.layers?.showSketch(outline ?? null);
    if (outline) this.cityView.flyTo(boundingBoxAcrossAntimeridian([outline]));
  }

  /** Runs `work` unless the form is already busy, and shows any error beside the buttons. */
  private async attempt(work: () => Promise<void>): Promise<void> {
    const { element } = this.form;
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await work().catch((error) => fill(byId("zone-fault"), asSentence(messageOf(error))));
    element.ariaBusy = null;
  }

  private async save(): Promise<void> {
    const problem = problemOf(this.sketches.state);
    if (problem) throw new Error(problem);
    const { edited } = this;
    // An area that came from a file may be larger than a request can be.
    const isSame = edited && this.sketches.state === this.untouched;
    const fields = { ...this.form.read(), ...(!isSame && { area: areaOf(this.sketches.state) }) };
    const { properties } = await (edited ? zoneApi.edit(edited.properties.id, fields) : zoneApi.add(fields));
    this.edit(null);
    const link = html("a", { class: "button", href: `zones#zone-${properties.id}` }, "Feeds and alerts");
    setToast("zone", { text: `Saved ${properties.name}.`, actions: [link] });
  }

  private async remove(): Promise<void> {
    const { id, name } = this.edited!.properties;
    if (!confirm(`Remove ${name}? Its feeds stop working.`)) return;
    await zoneApi.remove(id);
    this.edit(null);
    setToast("zone", { text: `Removed ${name}.` });
  }
}
