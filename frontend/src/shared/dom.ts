/** Element builders. Strings always become text nodes, so outside text cannot turn into markup. */

export type Child = Node | string | null | false | undefined;
type Attributes = Record<string, string | number | boolean | undefined>;

export function fill<E extends Element>(element: E, ...children: Child[]): E {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

function build<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : `${value}`);
  }
  return fill(element, ...children);
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function byId<E extends HTMLElement = HTMLElement>(id: string): E {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element as E;
}

export function button(label: Child, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = html("button", { type: "button", class: "button", ...attributes }, label);
  element.addEventListener("click", onClick);
  return element;
}

/** Returns a link to another site, or null unless the address is http(s). */
export function externalLink(address: string, label?: string | null): HTMLAnchorElement | null {
  if (!URL.canParse(address)) return null;
  const { href, protocol, hostname } = new URL(address);
  if (protocol !== "http:" && protocol !== "https:") return null;
  return html("a", { href, target: "_blank", rel: "noopener noreferrer" }, label || hostname);
}

/** Redraws part of the page and gives the focus back to the element with the same id. */
export function preserveFocus(redraw: () => void): void {
  const focused = document.activeElement;
  redraw();
  if (focused?.id && !focused.isConnected)
    document.getElementById(focused.id)?.focus({ preventScroll: true });
}

export const isOperator = () => document.body.dataset.operator === "true";
export const isNarrow = () => matchMedia("(max-width: 820px)").matches;
