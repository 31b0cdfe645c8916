/** Searching rounds by player and by time. Each match links to its replay. */

import { ApiError } from "../client/api/errors.js";
import { readSpot } from "../client/api/messages.js";
import { lendToken } from "../session.js";
import { Unreadable, printable } from "../client/evidence/faults.js";
import { byId, element, enable, onPress } from "../view/dom.js";
import { SPOT_NAMES, count, figure, localMoment, signed } from "../view/words.js";
import { explain, listRounds } from "./service.js";

const MINUTE_MS = 60_000;

export class Search {
  #matches = byId("matches");
  #more = byId("more");
  #status = byId("search-status");
  /** @type {import("./service.js").Filters} */
  #filters = { playerId: "" };
  /** @type {Set<string>} */
  #roundIds = new Set();

  /** @param {() => void} reopen Opens the round in the address again. */
  constructor(reopen) {
    byId("zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone.replaceAll("_", " ");
    onPress(this.#more, () => this.#showNextPage());
    lendToken((roundId) => this.#roundIds.has(roundId));
    // A link to the address that is already open fires no hashchange.
    this.#matches.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")?.hash === location.hash) reopen();
    });
  }

  start() {
    const [from, to] = ["from", "to"].map((id) => Date.parse(byId(id, HTMLInputElement).value));
    this.#filters = {
      // Ids are opaque, so even a space at the end may be part of one.
      playerId: byId("player-id", HTMLInputElement).value,
      startTime: Number.isNaN(from) ? undefined : new Date(from).toISOString(),
      endTime: Number.isNaN(to) ? undefined : new Date(to + MINUTE_MS).toISOString(),
    };
    this.#matches.replaceChildren();
    this.#roundIds.clear();
    this.#more.hidden = true;
    const isBlank = !Object.values(this.#filters).some(Boolean);
    if (from > to) this.#status.textContent = "From is later than To.";
    else if (isBlank) this.#status.textContent = "Give a player id, a time, or both.";
    else this.#showNextPage();
  }

  async #showNextPage() {
    const filters = this.#filters;
    enable(this.#more, false);
    this.#status.textContent = "Searching…";
    try {
      const { rounds = [], nextPageToken = "" } = await listRounds(filters);
      if (filters !== this.#filters) return;
      filters.pageToken = nextPageToken;
      for (const { roundId } of rounds) this.#roundIds.add(roundId);
      this.#matches.append(...rounds.map((round) => drawMatch(round, !filters.playerId)));
      this.#more.hidden = !nextPageToken;
      this.#status.textContent = [
        nextPageToken ? "The latest " : "",
        count(this.#matches.children.length, "round"),
        filters.playerId ? ` of ${printable(filters.playerId)}` : "",
        filters.startTime || filters.endTime ? " in that time" : "",
      ].join("");
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof Unreadable)) throw error;
      if (filters === this.#filters) this.#status.textContent = explain(error);
    } finally {
      enable(this.#more, true);
    }
  }
}

/**
 * @param {import("../client/api/messages.js").Round} round
 * @param {boolean} namesPlayer
 */
function drawMatch(round, namesPlayer) {
  const winner = readSpot(round.winner);
  const link = element(
    "a",
    { href: `#${new URLSearchParams({ round: round.roundId })}` },
    element("span", { class: "bead", "data-spot": winner, title: SPOT_NAMES[winner] }, SPOT_NAMES[winner].charAt(0)),
    element("strong", {}, `Round ${figure(round.number)} · ${printable(round.tableId)}`),
    element("span", {}, signed(BigInt(round.net), round)),
    element("small", {}, localMoment(round.playedAt), namesPlayer ? ` · ${printable(round.playerId)}` : ""),
  );
  return element("li", {}, link);
}
