/** What outlives a reload. Where storage is missing, blocked or full, it lasts as long as its shelf. */

/**
 * @typedef {object} KeyValueStorage The part of the Web Storage API that the client uses.
 * @property {number} length
 * @property {(index: number) => string | null} key
 * @property {(key: string) => string | null} getItem
 * @property {(key: string, value: string) => void} setItem
 * @property {(key: string) => void} removeItem
 */

/**
 * Two services behind one proxy share an origin, but not a path.
 * @param {URL} service
 */
export function prefixFor(service) {
  return `baccarat:${service.origin === globalThis.location?.origin ? service.pathname : service.href}:`;
}

/**
 * A shelf outlives its storage's errors, so one that could never work would lose every slip in silence.
 * @param {KeyValueStorage} storage
 */
export function checkStorage({ length, key, getItem, setItem, removeItem }) {
  if (typeof length !== "number" || [key, getItem, setItem, removeItem].some((each) => typeof each !== "function")) {
    throw new TypeError("storage needs length, key, getItem, setItem and removeItem, as localStorage has them");
  }
}

/** @template Value */
export class Shelf {
  /** @type {Map<string, Value>} */
  #unsaved = new Map();
  #prefix;
  #open;

  /**
   * @param {URL} service
   * @param {string} name
   * @param {() => KeyValueStorage} open A function, since a browser that blocks storage throws at its very name.
   */
  constructor(service, name, open) {
    this.#prefix = `${prefixFor(service)}${name}:`;
    this.#open = open;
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
    const all = this.#use((storage) => Array.from({ length: storage.length }, (_, index) => storage.key(index) ?? ""));
    const saved = (all ?? []).filter((key) => key.startsWith(this.#prefix));
    return [...new Set([...saved.map((key) => key.slice(this.#prefix.length)), ...this.#unsaved.keys()])].sort();
  }

  /**
   * @template Result
   * @param {(storage: KeyValueStorage) => Result} action
   */
  #use(action) {
    try {
      return action(this.#open());
    } catch {
      return undefined;
    }
  }
}
