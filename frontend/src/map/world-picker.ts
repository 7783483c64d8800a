/** The tooltip and the click action for markers, hexagons and shaded areas. */
import { html, type Child } from "../shared/dom";
import { countOf, formatCount } from "../shared/numbers";
import { formatTime } from "../shared/time";
import {
  GDELT_CAVEAT,
  KINDS,
  KIND_NAMES,
  PRECISION_NAMES,
  sourceName,
  sourceSymbol,
} from "../shared/vocabulary";
import { NO_PANEL, type AppStore, type Selection } from "../state/state";
import { panClearOfPanel } from "./camera";
import { cellAt, describeValue } from "./heat";
import type { MarkerGroup } from "./markers";
import type { Picking } from "./picking";
import type { Hit, WorldMap } from "./world-map";

const line = (text: string) => html("div", {}, text);
const aside = (text: string) => html("div", { class: "muted" }, text);

function describeMarkerGroup({ records }: MarkerGroup): Child[] {
  const { kind, source, severity, precision, time } = records[0]!;
  const tally = KINDS.map((each) => [each, records.filter((record) => record.kind === each).length] as const)
    .filter(([, count]) => count > 0)
    .map(([each, count]) => `${formatCount(count)} ${KIND_NAMES[each].toLowerCase()}`);
  const many = records.length > 1;
  return [
    many && html("strong", {}, `${countOf(records.length, "record")} at this point`),
    many && aside(`${tally.join(", ")}. The newest:`),
    html("strong", {}, sourceSymbol(source, kind), KIND_NAMES[kind]),
    line(
      `${severity === null ? "No severity" : `Severity ${severity.toFixed(2)}`} · ${PRECISION_NAMES[precision]}`,
    ),
    line(`${sourceName(source)} · ${formatTime(time)}`),
    records.some((record) => record.source === "gdelt") && aside(`${GDELT_CAVEAT} Click for the article.`),
  ];
}

function describe(hit: Hit): Child[] {
  if (hit.type === "markers") return describeMarkerGroup(hit.group);
  if (hit.type === "cell") {
    return [
      html("strong", {}, describeValue(hit.mode, hit.value)),
      aside("Click to inspect the busiest cell here."),
    ];
  }
  return [
    html("strong", {}, hit.name),
    hit.value !== undefined && line(describeValue(hit.mode, hit.value)),
    hit.alerts !== undefined && line(countOf(hit.alerts, "NOAA/NWS alert")),
    aside(
      hit.alerts === undefined
        ? "Somewhere in this area; no finer position is known."
        : "Counted for the whole area. An alert applies only within the dashed outline.",
    ),
  ];
}

function selectionOf(hit: Hit): Selection {
  if (hit.type === "area") return { type: "area", id: hit.id };
  if (hit.type === "cell") return { type: "cell", id: hit.focus };
  const { lat, lon } = hit.group;
  return { type: "cell", id: cellAt(hit.group), point: { lat, lon } };
}

export function mountWorldPicker(world: WorldMap, store: AppStore, picking: Picking): void {
  picking.add((pixel) => ({
    describe() {
      const hit = world.hitAt(pixel);
      return hit && describe(hit);
    },
    inspect(slack) {
      const hit = world.hitAt(pixel, slack);
      store.update({ ...NO_PANEL, selection: hit && selectionOf(hit) });
      if (hit) panClearOfPanel(world.map, pixel);
    },
  }));
}
