/** The panel that shows one incident with its notices. */
import { cityApi } from "../api/cities";
import { NotFoundError } from "../api/client";
import type { Incident } from "../api/types";
import { byId, fill, html, preserveFocus } from "../shared/dom";
import { mountPanel } from "../shared/widgets";
import { resource } from "../state/resource";
import type { AppStore } from "../state/state";
import { refreshTick } from "./timing";

/** Shows the chosen incident with its notices and keeps it current. `onLoad` gets null if it is gone. */
export function mountIncidentPanel(store: AppStore, onLoad: (incident: Incident | null) => void): void {
  const [title, body] = [byId("incident-title"), byId("incident-body")];
  const open = mountPanel("incident", () => store.update({ incident: null }));
  let shown = "";
  store.watch(
    (state) => state.incident,
    (id) => {
      fill(title, "Loading…");
      fill(body);
      shown = "";
      open(id !== null);
    },
  );

  // Errors other than "not found" are thrown, so that the panel stays as it is until a retry succeeds.
  const asGone = (error: unknown) => (error instanceof NotFoundError ? error.message : Promise.reject(error));
  resource(
    store,
    ({ incident, now }) => incident && { id: incident, tick: refreshTick(now) },
    async (request) =>
      request
        ? Promise.all([cityApi.incident(request.id), cityApi.incidentPanel(request.id)]).catch(asGone)
        : null,
    (answer, request) => {
      if (answer === null || !request || request.id !== store.state.incident) return;
      if (typeof answer === "string") {
        shown = "";
        fill(title, "Nothing to show");
        fill(body, html("section", { class: "muted" }, answer));
        return onLoad(null);
      }
      const [incident, nodes] = answer;
      // The incident has been merged into another.
      if (incident.id !== request.id) return store.update({ incident: incident.id });
      fill(title, incident.title);
      // An unchanged panel is left alone, with what the reader has unfolded or selected.
      const fresh = html("div", {}, ...nodes).innerHTML;
      if (fresh !== shown) preserveFocus(() => fill(body, ...nodes));
      shown = fresh;
      onLoad(incident);
    },
  );
}
