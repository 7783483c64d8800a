/** Toasts: short messages shown over the page, at most one for each subject. */
import { messageOf } from "../api/client";
import { button, byId, fill, html, type Child } from "./dom";

export interface Toast {
  text: string;
  tone?: "warning";
  details?: string[];
  actions?: Child[];
}

const shown = new Map<string, { element: HTMLElement; content: string }>();

/** Shows, replaces or (with null) removes the toast about a subject. */
export function setToast(subject: string, toast: Toast | null): void {
  const labels = toast?.actions?.map((action) => (action instanceof Node ? action.textContent : action));
  const content = JSON.stringify([toast?.text, toast?.details, labels]);
  const previous = shown.get(subject);
  // An unchanged toast is left alone, so that it stays dismissed and is not read out again.
  if (previous?.content === content) return;
  if (!toast) {
    previous?.element.remove();
    shown.delete(subject);
    return;
  }
  const element = previous?.element ?? html("div", { "data-subject": subject });
  element.className = `toast ${toast.tone ?? ""}`;
  const details = toast.details?.map((line) => html("li", {}, line)) ?? [];
  fill(
    element,
    html("div", { class: "toast-text" }, toast.text, details.length > 0 && html("ul", {}, ...details)),
    ...(toast.actions ?? []),
    button("×", () => element.remove(), { class: "icon-button", "aria-label": "Dismiss" }),
  );
  shown.set(subject, { element, content });
  if (!element.isConnected) byId("toasts").append(element);
}

export function reportError(error: unknown): void {
  setToast("error", { text: messageOf(error), tone: "warning" });
}

export const clearError = () => setToast("error", null);
