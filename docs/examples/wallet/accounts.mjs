// Each user's random player id. The service keeps its records for good, so it never gets a name.
// This file alone links the two: erasing a user is deleting their entry. In your database, it is one column.

import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

export class Accounts {
  #path;
  /** @type {Map<string, string>} */
  #playerIds;

  /** @param {string} path */
  constructor(path) {
    this.#path = path;
    this.#playerIds = new Map(existsSync(path) ? Object.entries(JSON.parse(readFileSync(path, "utf8"))) : []);
  }

  /**
   * A new id is on disk before it is used, or a crash would part a user from their money.
   * @param {string} name
   */
  playerIdOf(name) {
    const known = this.#playerIds.get(name);
    if (known) return known;
    const playerId = randomUUID();
    const text = JSON.stringify({ ...Object.fromEntries(this.#playerIds), [name]: playerId }, null, 2);
    writeFileSync(`${this.#path}.new`, text, { mode: 0o600, flush: true });
    renameSync(`${this.#path}.new`, this.#path);
    const folder = openSync(dirname(this.#path), "r");
    fsyncSync(folder);
    closeSync(folder);
    this.#playerIds.set(name, playerId);
    return playerId;
  }
}
