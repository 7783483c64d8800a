/** Signing out, which also clears the operator's pages from other tabs and from the Back button. */

export function mountSignOut(): void {
  const form = document.querySelector<HTMLFormElement>("form[action=logout]");
  if (!form) return;
  const reload = () => {
    document.body.style.visibility = "hidden";
    location.reload();
  };
  // A browser may keep a whole page for Back, whatever its headers say.
  addEventListener("pagehide", ({ persisted }) => persisted && (document.body.style.visibility = "hidden"));
  addEventListener("pageshow", ({ persisted }) => persisted && reload());

  const tabs = new BroadcastChannel(`sign-out ${form.action}`);
  tabs.addEventListener("message", reload);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await fetch(form.action, { method: "POST", redirect: "manual" }).catch(() => {});
    tabs.postMessage(null);
    form.submit(); // Signing out twice does no harm, and this shows a fault if the first one failed.
  });
}
