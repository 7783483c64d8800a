/** The controls that choose the heat mode and switch layers on and off. */
import type { HeatMode } from "../api/client";
import { byId } from "../shared/dom";
import { LAYERS, type AppStore } from "../state/state";

export function mountLayerSwitches(store: AppStore): void {
  for (const radio of document.querySelectorAll<HTMLInputElement>("input[name=mode]")) {
    radio.addEventListener("change", () => store.update({ mode: radio.value as HeatMode }));
    store.watch(
      (state) => state.mode === radio.value,
      (chosen) => (radio.checked = chosen),
    );
  }

  const box = (name: string) => byId<HTMLInputElement>(`layer-${name}`);
  const readHidden = () => store.update({ hidden: LAYERS.filter((layer) => !box(layer).checked) });
  for (const layer of LAYERS) {
    box(layer).addEventListener("change", readHidden);
    store.watch(
      (state) => state.hidden.includes(layer),
      (hidden) => (box(layer).checked = !hidden),
    );
  }

  const attention = box("attention");
  attention.addEventListener("change", () => store.update({ attentionMarkers: attention.checked }));
  store.watch(
    (state) => state.attentionMarkers,
    (shown) => (attention.checked = shown),
  );
}
