/** The search box for places. */
import { byId, fill, html } from "../shared/dom";
import { reportError } from "../shared/toasts";

const TYPING_PAUSE = 120;

interface Suggestion {
  name: string;
  context: string;
  go(): void;
}

/** A suggestion, or a sentence that says why nothing was found, which is shown if there is no suggestion. */
export type SearchResult = Suggestion | string;

/** Turns the input `id` into a combobox of places. Its list is the element `ID-results`. */
export function mountSearch(id: string, suggest: (text: string) => Promise<SearchResult[]>): void {
  const input = byId<HTMLInputElement>(id);
  const list = byId(`${id}-results`);
  let places: Suggestion[] = [];
  let emptyMessage = "";
  let answered = "";
  let active = 0;
  let timer: number | undefined;

  function setOpen(open: boolean): void {
    list.hidden = !open;
    input.ariaExpanded = String(open);
    if (open && places.length > 0) input.setAttribute("aria-activedescendant", `${id}-${active}`);
    else input.removeAttribute("aria-activedescendant");
  }

  function choose(place: Suggestion | undefined): void {
    if (!place) return;
    input.value = place.name;
    setOpen(false);
    place.go();
  }

  function draw(): void {
    const options = places.map((place, index) => {
      const option = html(
        "li",
        { id: `${id}-${index}`, role: "option", "aria-selected": String(index === active) },
        html("span", {}, place.name),
        html("span", { class: "muted" }, place.context),
      );
      option.addEventListener("click", () => choose(place));
      return option;
    });
    fill(list, ...options, places.length === 0 && html("li", { class: "muted" }, emptyMessage));
    setOpen(answered !== "" && document.activeElement === input);
  }

  async function search(): Promise<void> {
    clearTimeout(timer);
    const text = input.value.trim();
    if (text === answered) return;
    const found = text ? await suggest(text).catch(reportError) : [];
    if (!found || text !== input.value.trim()) return;
    places = found.filter((offer) => typeof offer !== "string");
    emptyMessage = found.find((offer) => typeof offer === "string") ?? "No place of that name.";
    [answered, active] = [text, 0];
    draw();
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE);
  });
  input.addEventListener("keydown", async (event) => {
    if (event.key === "Escape" && !list.hidden) {
      event.preventDefault(); // Escape closes the list, not the panel around it.
      setOpen(false);
    }
    if (event.key === "Enter") {
      event.preventDefault(); // Enter chooses a place, and must not submit the form.
      await search(); // A fast typist is ahead of the suggestions.
      choose(places[active]);
    }
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || places.length === 0) return;
    event.preventDefault();
    active = (active + step + places.length) % places.length;
    draw();
  });
  input.addEventListener("blur", () => setOpen(false));
  // Otherwise the input would lose the focus, and the list would close before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
}

/** Makes the "/" key focus the search box from anywhere. */
export function mountSearchKey(id: string): void {
  const input = byId<HTMLInputElement>(id);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
}
