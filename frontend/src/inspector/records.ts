/** Lists of records, shown a page at a time. */
import type { EventRecord, Headline, RecordPage } from "../api/types";
import { button, externalLink, fill, html } from "../shared/dom";
import { countOf, formatCount } from "../shared/numbers";
import { formatTime } from "../shared/time";
import { reportError } from "../shared/toasts";
import { KIND_NAMES, PRECISION_NAMES, sourceName, sourceSymbol } from "../shared/vocabulary";

/** A part of a URL's path with fewer words than this names a section of the site, not an article. */
const STORY_WORDS = 4;

/** GDELT gives a code in place of a headline, but an article's address often spells one out. */
function storyLink(address: string): HTMLAnchorElement | null {
  const link = externalLink(address);
  if (!link) return null;
  const [words = []] = link.pathname
    .split("/")
    .map((part) =>
      part
        .replace(/\.\w+$/, "")
        .split(/[-_]/)
        .filter((word) => /^([a-z]+|\d{1,4})$/i.test(word)),
    )
    .sort((a, b) => b.length - a.length);
  if (words.length >= STORY_WORDS) link.append(` › ${words.join(" ")}`);
  return link;
}

export function recordItem(record: EventRecord | Headline): HTMLElement {
  const { kind, source } = record;
  const isFull = "urls" in record;
  // A link is named after where it leads, whatever outlet the record claims.
  const links = (isFull ? record.urls : [record.url ?? ""])
    .map((url) => (source === "gdelt" ? storyLink(url) : externalLink(url)))
    .filter(Boolean);
  const outlets = isFull ? record.outlet_domains.join(", ") : record.outlet;
  const facts = [
    KIND_NAMES[kind],
    isFull && record.severity !== null && `severity ${record.severity.toFixed(2)}`,
    PRECISION_NAMES[record.location_precision],
    record.article_count > 1 && countOf(record.article_count, "article"),
  ];
  const origin = `${sourceName(source)}${source === "gdelt" ? ", machine-coded" : ""}`;
  return html(
    "li",
    { class: "record" },
    sourceSymbol(source, kind),
    html("p", { class: "record-title", dir: "auto" }, record.headline || KIND_NAMES[kind]),
    html("p", { class: "muted" }, facts.filter(Boolean).join(" · ")),
    html("p", { class: "muted" }, `${formatTime(Date.parse(record.ts_utc))} · ${origin}`),
    html("p", { class: "record-links" }, ...(links.length > 0 ? links.slice(0, 3) : [outlets])),
  );
}

type PageLoader = (offset: number, limit: number) => Promise<Pick<RecordPage, "total" | "rows">>;

/** A list of records, a page at a time. It keeps its page while the same list is refreshed. */
export class Pager {
  private readonly list = html("ol", { class: "records" });
  private readonly position = html("span", { class: "muted", "aria-live": "polite" });
  private readonly newer = button("Newer", () => this.changePage(-1));
  private readonly older = button("Older", () => this.changePage(+1));
  private load: PageLoader | null = null;
  private subject = "";
  private offset = 0;
  private total = 0;
  private newestRequest = 0;

  constructor(
    container: HTMLElement,
    private readonly pageSize: number,
  ) {
    fill(container, html("div", { class: "pager" }, this.position, this.newer, this.older), this.list);
  }

  show(subject: string, load: PageLoader): void {
    if (subject !== this.subject) this.offset = 0;
    this.subject = subject;
    this.load = load;
    void this.refresh();
  }

  clear(): void {
    this.newestRequest++;
    this.subject = "";
    fill(this.list);
    fill(this.position);
  }

  private changePage(direction: number): void {
    const offset = this.offset + direction * this.pageSize;
    if (offset < 0 || offset >= this.total) return;
    this.offset = offset;
    void this.refresh();
  }

  private async refresh(): Promise<void> {
    const request = ++this.newestRequest;
    const page = await this.load?.(this.offset, this.pageSize).catch(reportError);
    if (!page || request !== this.newestRequest) return;
    this.total = page.total;
    const last = this.offset + page.rows.length;
    fill(this.list, ...page.rows.map(recordItem));
    fill(
      this.position,
      page.total > 0 ? `${this.offset + 1}–${last} of ${formatCount(page.total)}` : "None in this window.",
    );
    // A disabled button would drop the keyboard's focus on the last page.
    this.newer.ariaDisabled = String(this.offset === 0);
    this.older.ariaDisabled = String(last >= page.total);
    this.newer.hidden = this.older.hidden = this.offset === 0 && last >= page.total;
  }
}
