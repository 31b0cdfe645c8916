/** What the pages keep in the browser. Where storage is blocked or full, it lasts until the page closes. */

// Two services behind one proxy share an origin, but not a path.
const PREFIX = `baccarat:${new URL(".", location.href).pathname}:`;

/**
 * A line to the service's other tabs, on which nothing is stored.
 * @param {string} name
 */
export function openChannel(name) {
  return new BroadcastChannel(PREFIX + name);
}

/** @template Value */
export class Shelf {
  /** @type {Map<string, Value>} */
  #unsaved = new Map();
  #prefix;
  #area;

  /**
   * @param {string} name
   * @param {"localStorage" | "sessionStorage"} area
   */
  constructor(name, area = "localStorage") {
    this.#prefix = `${PREFIX}${name}:`;
    this.#area = area;
  }

  /**
   * @param {string} key
   * @returns {Value | undefined}
   */
  get(key) {
    const saved = this.#use((storage) => JSON.parse(storage.getItem(this.#prefix + key) ?? "null"));
    return this.#unsaved.get(key) ?? saved ?? undefined;
  }

  /**
   * @param {string} key
   * @param {Value} value
   */
  set(key, value) {
    this.#unsaved.set(key, value);
    this.#use((storage) => {
      storage.setItem(this.#prefix + key, JSON.stringify(value));
      this.#unsaved.delete(key);
    });
  }

  /** @param {string} key */
  delete(key) {
    this.#unsaved.delete(key);
    this.#use((storage) => storage.removeItem(this.#prefix + key));
  }

  /** In sorted order. */
  keys() {
    const saved = (this.#use(Object.keys) ?? []).filter((key) => key.startsWith(this.#prefix));
    return [...new Set([...saved.map((key) => key.slice(this.#prefix.length)), ...this.#unsaved.keys()])].sort();
  }

  /**
   * @template Result
   * @param {(storage: Storage) => Result} action
   */
  #use(action) {
    try {
      return action(window[this.#area]);
    } catch {
      return undefined;
    }
  }
}
