/** A round on the felt: its cards, and a result line that identifies it in a screenshot. */

import { readOutcome } from "../client/api/messages.js";
import { dealingOrder } from "../client/game/rules.js";
import { byId, element, flourish } from "../view/dom.js";
import { Hands } from "../view/hands.js";
import { decision, figure, moment, signed } from "../view/words.js";

/**
 * @typedef {import("../client/api/messages.js").Round} Round
 * @typedef {import("../client/game/rules.js").Game} Game
 */

const CARD_MS = 260;
const THIRD_CARD_MS = 520;

export class Result {
  #hands = new Hands(byId("hands"));
  #line = byId("result-line");
  #identity = byId("result-identity");

  /** @param {string} prompt */
  clear(prompt) {
    this.#hands.clear();
    this.#line.replaceChildren(element("span", { class: "prompt" }, prompt));
    this.#identity.replaceChildren();
  }

  /**
   * Turn the cards over one by one. The round was settled before the first of them shows.
   * @param {Game} game
   * @param {Round} round
   */
  async reveal(game, round) {
    const outcome = readOutcome(round);
    // On a phone, the last chip may have gone on a spot far below the cards.
    byId("hands").scrollIntoView({ block: "nearest" });
    for (let shown = 1; shown <= dealingOrder(outcome).length; shown++) {
      this.#hands.show(game, outcome, shown);
      await flourish(game === "punto-banco" && shown >= 4 ? THIRD_CARD_MS : CARD_MS);
    }
  }

  /**
   * @param {Game} game
   * @param {Round} round
   */
  show(game, round) {
    const outcome = readOutcome(round);
    const { who, why } = decision(outcome);
    const net = BigInt(round.net);
    this.#hands.show(game, outcome);
    this.#hands.crown(outcome.winner);
    this.#line.replaceChildren(
      element("span", {}, element("strong", { "data-spot": outcome.winner }, who), ` ${why} `),
      // Getting back less than was staked is a loss, even if one spot won.
      element("span", { class: net > 0n ? "net gain" : "net" }, `Net ${signed(net, round)}`),
    );
    this.#identity.replaceChildren(
      element("span", {}, `Round ${figure(round.number)} · ${moment(round.playedAt)} `),
      element("code", { id: "round-id" }, round.roundId),
    );
  }
}
