/** One task at a time, so that an old answer never overwrites a newer balance or commitment. */

export class Tasks {
  isBusy = false;
  /** @type {Map<string, () => Promise<void>>} */
  #waiting = new Map();
  #onChange;

  /** @param {() => void} onChange Called before each task, and after the last. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * @param {string} kind Only the latest task of a kind waits its turn, which bounds the queue.
   * @param {() => Promise<void>} task
   */
  async run(kind, task) {
    this.#waiting.set(kind, task);
    if (this.isBusy) return;
    this.isBusy = true;
    try {
      for (const [nextKind, next] of this.#waiting) {
        this.#waiting.delete(nextKind);
        this.#onChange();
        await next();
      }
    } finally {
      this.isBusy = false;
      this.#onChange();
    }
  }
}
