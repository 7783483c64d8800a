/** Routes a hover, a click or Enter on the map to the topmost thing at that pixel. */
import type { MapLibreMap, Point } from "maplibre-gl";

import type { Child } from "../shared/dom";
import { hideTooltip, showTooltip } from "../shared/widgets";

const FINGER_SLACK = 8;

export interface Picker {
  cursor?: string;
  /** The tooltip, or null where there is nothing. */
  describe(): Child[] | null;
  inspect(slack: number): void;
}

type PickerSource = (pixel: Point) => Picker | false | undefined;

export class Picking {
  private readonly sources: PickerSource[] = [];

  constructor(map: MapLibreMap) {
    const canvas = map.getCanvas();
    const inspect = (pixel: Point, slack: number) => {
      hideTooltip();
      this.at(pixel)?.inspect(slack);
    };
    map.on("mousemove", ({ point, originalEvent }) => {
      const picker = map.isMoving() ? undefined : this.at(point);
      const content = picker?.describe();
      canvas.style.cursor = picker?.cursor ?? (content ? "pointer" : "");
      if (content) showTooltip(originalEvent, content);
      else hideTooltip();
    });
    map.on("movestart", hideTooltip);
    canvas.addEventListener("mouseleave", hideTooltip);
    map.on("click", ({ point }) =>
      inspect(point, matchMedia("(pointer: coarse)").matches ? FINGER_SLACK : 0),
    );
    canvas.addEventListener("keydown", (event) => {
      if (event.key === "Enter") inspect(map.project(map.getCenter()), FINGER_SLACK);
    });
  }

  /** Adds a source of pickers. Later ones are asked first, since their layers lie on top. */
  add(source: PickerSource): void {
    this.sources.unshift(source);
  }

  private at(pixel: Point): Picker | undefined {
    for (const source of this.sources) {
      const picker = source(pixel);
      if (picker) return picker;
    }
    return undefined;
  }
}
