/** A player's search of their own rounds, by time. Each match links to its replay. */

import { ApiError } from "../client/api/errors.js";
import { readSpot } from "../client/api/messages.js";
import { lendToken } from "../session.js";
import { Unreadable, printable } from "../client/evidence/faults.js";
import { byId, element, enable, onPress, withDetail } from "../view/dom.js";
import { spotInitial, spotName } from "../view/names.js";
import { readSpan, zoneName } from "../view/span.js";
import { localMoment, signed } from "../view/words.js";
import { fragmentOf, say } from "../words/speak.js";
import { explain } from "./problems.js";
import { listOwnRounds } from "./service.js";

export class Search {
  #matches = byId("matches");
  #more = byId("more");
  #status = byId("search-status");
  /** @type {import("./service.js").Filters} */
  #filters = {};
  /** @type {Set<string>} */
  #roundIds = new Set();

  /** @param {() => void} reopen Opens the round in the address again. */
  constructor(reopen) {
    byId("zone").textContent = zoneName();
    onPress(this.#more, () => this.#showNextPage());
    lendToken((roundId) => this.#roundIds.has(roundId));
    // A link to the address that is already open fires no hashchange.
    this.#matches.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")?.hash === location.hash) reopen();
    });
  }

  start() {
    const span = readSpan(byId("from", HTMLInputElement).value, byId("to", HTMLInputElement).value);
    this.#filters = span ?? {};
    this.#matches.replaceChildren();
    this.#roundIds.clear();
    this.#more.hidden = true;
    if (span) this.#showNextPage();
    else this.#status.textContent = say("search.no_time");
  }

  async #showNextPage() {
    const filters = this.#filters;
    enable(this.#more, false);
    this.#status.textContent = say("search.running");
    try {
      const { rounds = [], nextPageToken = "" } = await listOwnRounds(filters);
      if (filters !== this.#filters) return;
      filters.pageToken = nextPageToken;
      for (const { roundId } of rounds) this.#roundIds.add(roundId);
      this.#matches.append(...rounds.map(drawMatch));
      this.#more.hidden = !nextPageToken;
      const found = say(nextPageToken ? "search.latest" : "search.found", { count: this.#matches.children.length });
      const isBounded = filters.startTime || filters.endTime;
      this.#status.textContent = isBounded ? say("search.in_time", { rounds: found }) : found;
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof Unreadable)) throw error;
      if (filters === this.#filters) this.#status.replaceChildren(...withDetail(explain(error, false)));
    } finally {
      enable(this.#more, true);
    }
  }
}

/** @param {import("../client/api/messages.js").Round} round */
function drawMatch(round) {
  const winner = readSpot(round.winner);
  const link = element(
    "a",
    { href: fragmentOf({ round: round.roundId }) },
    element("span", { class: "bead", "data-spot": winner, title: spotName(winner) }, spotInitial(winner)),
    element("strong", {}, `${say("replay.round", { number: BigInt(round.number) })} · ${printable(round.tableId)}`),
    element("span", {}, signed(BigInt(round.net), round)),
    element("small", {}, localMoment(round.playedAt)),
  );
  return element("li", {}, link);
}
