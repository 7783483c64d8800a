/** The zone editor's other fields: which alerts are wanted, and where they are sent. */
import type { Kind, Target } from "../api/types";
import type { ZoneFields } from "../api/zones";
import { byId, fill, html } from "../shared/dom";
import { sourceName } from "../shared/vocabulary";

type ZoneRules = Omit<ZoneFields, "area">;

const LISTS = ["topics", "categories", "kinds", "sources", "targets"] as const;
const PLAIN = ["name", "colour", "min_severity", "min_reports", "timezone"] as const;

const choice = (name: string, value: string, label: string) =>
  html("label", { class: "choice" }, html("input", { type: "checkbox", name, value }), label);

export class ZoneForm {
  readonly element = byId<HTMLFormElement>("zone-body");

  constructor() {
    this.element.addEventListener("input", () => this.summarise());
    // Outside a city the server cannot know the time zone of the quiet hours.
    this.field("quiet_from").addEventListener("input", () => {
      if (document.body.dataset.at !== "city")
        this.field("timezone").value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
    });
  }

  /** Fills the form. A new zone has no `rules`, and begins with every target ticked. */
  show(rules: ZoneRules | undefined, sources: string[], targets: Target[]): void {
    fill(
      byId("zone-timezones"),
      ...Intl.supportedValuesOf("timeZone").map((value) => html("option", { value })),
    );
    const offered = [...new Set([...sources, ...(rules?.sources ?? [])])];
    fill(byId("zone-sources"), ...offered.map((source) => choice("sources", source, sourceName(source))));
    fill(byId("zone-targets"), ...targets.map(({ id, name }) => choice("targets", id, name)));
    byId("zone-no-targets").hidden = targets.length > 0;
    for (const input of this.element.querySelectorAll<HTMLInputElement>("input[name]:not([name=shape])")) {
      if (input.type === "checkbox") input.checked = input.defaultChecked || input.name === "targets";
      else input.value = input.defaultValue;
    }
    if (rules) {
      for (const name of PLAIN) this.field(name).value = `${rules[name]}`;
      for (const name of LISTS)
        for (const box of this.boxes(name)) box.checked = (rules[name] as string[]).includes(box.value);
      const [from = "", until = ""] = rules.quiet_hours
        .split("-")
        .map((time) => time && time.trim().padStart(5, "0"));
      [this.field("quiet_from").value, this.field("quiet_until").value] = [from, until];
    }
    this.summarise();
  }

  /** Returns the form's values, or throws an error that says what is wrong with them. */
  read(): ZoneRules {
    const text = (name: string) => this.field(name).value.trim();
    const quiet = [text("quiet_from"), text("quiet_until")].filter(Boolean);
    if (quiet.length === 1) throw new Error("Give the quiet hours both a start and an end, or neither.");
    if (this.checkedValues("topics").length === 0)
      throw new Error("Tick at least one thing to be told about.");
    return {
      name: text("name"),
      colour: text("colour"),
      topics: this.checkedValues("topics"),
      categories: this.checkedValues("categories"),
      kinds: this.checkedValues("kinds") as Kind[],
      sources: this.checkedValues("sources"),
      min_severity: Number(text("min_severity")),
      min_reports: Number(text("min_reports")),
      timezone: text("timezone"),
      quiet_hours: quiet.join("-"),
      targets: this.checkedValues("targets"),
    };
  }

  /** Names the zone after the place that was searched for, unless it has a name. */
  suggestName(name: string): void {
    this.field("name").value ||= name.slice(0, this.field("name").maxLength);
  }

  private field(name: string): HTMLInputElement {
    return this.element.elements.namedItem(name) as HTMLInputElement;
  }

  private boxes(name: string): HTMLInputElement[] {
    return [...this.element.querySelectorAll<HTMLInputElement>(`input[name=${name}]`)];
  }

  private checkedValues(name: string): string[] {
    return this.boxes(name).flatMap((box) => (box.checked ? box.value : []));
  }

  /** Writes the choices of each collapsed list into its heading. */
  private summarise(): void {
    for (const name of ["categories", "kinds", "sources"]) {
      const labels = this.boxes(name).flatMap((box) =>
        box.checked ? box.parentElement!.textContent.trim() : [],
      );
      fill(
        byId(`zone-${name}-chosen`),
        labels.length > 2 ? `${labels.length} chosen` : labels.join(", ") || "All",
      );
    }
    fill(byId("zone-severity"), Number(this.field("min_severity").value).toFixed(2));
  }
}
