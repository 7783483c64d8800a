/** A minimal observable store. */

/** One immutable state, and watchers that run when the part that they select changes. */
export class Store<State> {
  private readonly watchers: (() => void)[] = [];

  constructor(public state: Readonly<State>) {}

  update(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    for (const watcher of this.watchers) watcher();
  }

  /** Calls `react` now and after each change. Selections are compared by value, so keep them small. */
  watch<T>(select: (state: State) => T, react: (selected: T) => void): void {
    let last: string | null = null;
    const watcher = () => {
      const selected = select(this.state);
      const key = JSON.stringify([selected]);
      if (key === last) return;
      last = key;
      react(selected);
    };
    this.watchers.push(watcher);
    watcher();
  }
}
