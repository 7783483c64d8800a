/** Loads data from the server whenever the state calls for it. */
import { clearError, reportError } from "../shared/toasts";
import type { AppStore, State } from "./state";

const RETRY_DELAY = 5000;
let loading = 0;

function countLoad(change: number): void {
  loading += change;
  document.body.toggleAttribute("data-loading", loading > 0);
}

/**
 * Keeps server data in step with the state: loads again when the selected request or the stored data changes.
 *
 * One load runs at a time and only the newest waiting request follows it. Scrubbing and playback
 * therefore draw as fast as the server answers, in order, and never queue up work.
 */
export function resource<Request, Data>(
  store: AppStore,
  select: (state: State) => Request,
  load: (request: Request) => Promise<Data>,
  show: (data: Data, request: Request) => void,
): void {
  let running = false;
  let outdated = false;
  let retry: number | undefined;

  async function refresh(): Promise<void> {
    outdated = true;
    if (running) return;
    running = true;
    countLoad(+1);
    while (outdated) {
      outdated = false;
      clearTimeout(retry);
      const request = select(store.state);
      try {
        show(await load(request), request);
        if (retry !== undefined) clearError();
        retry = undefined;
      } catch (error) {
        reportError(error);
        retry = setTimeout(refresh, RETRY_DELAY);
      }
    }
    running = false;
    countLoad(-1);
  }

  store.watch((state) => [select(state), state.status.revision], refresh);
}
