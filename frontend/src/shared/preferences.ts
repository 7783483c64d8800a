/** This browser's preferences, and the light or dark appearance. */
import { byId, html } from "./dom";

export function loadPreference(key: string): string | null {
  try {
    return localStorage.getItem(`tocsin.${key}`);
  } catch {
    return null;
  }
}

export function savePreference(key: string, value: string): void {
  try {
    localStorage.setItem(`tocsin.${key}`, value);
  } catch {
    // Storage is blocked, so the preference lasts until the page is left.
  }
}

const root = document.documentElement;
const systemDark = matchMedia("(prefers-color-scheme: dark)");
/** Reading a colour makes the browser work out its styles again, so each is read once. */
const colors = new Map<string, string>();
const choices = () => document.querySelectorAll<HTMLInputElement>("input[name=appearance]");

export function isDark(): boolean {
  return root.dataset.theme === "dark" || (root.dataset.theme !== "light" && systemDark.matches);
}

export function onAppearanceChange(listener: () => void): void {
  systemDark.addEventListener("change", listener);
  new MutationObserver(listener).observe(root, { attributeFilter: ["data-theme"] });
}

/** Returns the current value of a colour in `tokens.css` as "rgb(r, g, b)", for drawing on a canvas. */
export function cssColor(token: string): string {
  const key = `${token} ${isDark()}`;
  if (!colors.has(key)) {
    const probe = document.body.appendChild(html("i", { style: `color: var(--${token})`, hidden: true }));
    colors.set(key, getComputedStyle(probe).color);
    probe.remove();
  }
  return colors.get(key)!;
}

function choose(appearance: string): void {
  root.dataset.theme = appearance;
  savePreference("appearance", appearance);
}

export function mountAppearanceControls(): void {
  const toggle = byId("appearance-toggle");
  const show = () => {
    toggle.ariaPressed = String(isDark());
    for (const choice of choices()) choice.checked = choice.value === (root.dataset.theme ?? "system");
  };
  toggle.addEventListener("click", () => choose(isDark() ? "light" : "dark"));
  for (const choice of choices()) choice.addEventListener("change", () => choose(choice.value));
  onAppearanceChange(show);
  show();
}
