/** A round on the felt: its cards, its result, and the line that identifies it in a screenshot. */

import { readOutcome } from "../client/api/messages.js";
import { readGame } from "../client/api/tables.js";
import { dealingOrder } from "../client/game/rules.js";
import { byId, element, flourish } from "../view/dom.js";
import { Hands } from "../view/hands.js";
import { decision, moment, signed } from "../view/words.js";
import { say } from "../words/speak.js";
import { isStale } from "./drawing.js";

/**
 * @typedef {import("../client/index.js").Round} Round
 * @typedef {import("../client/index.js").Table} Table
 */

const CARD_MS = 260;
const THIRD_CARD_MS = 520;
/** @type {Record<import("../client/table/state.js").Bet["stage"], import("../words/speak.js").Key>} */
const PROMPTS = {
  sending: "table.prompt.dealing",
  revealing: "table.prompt.dealing",
  retrying: "table.prompt.waiting",
  unknown: "table.prompt.waiting",
  cancelling: "table.prompt.cancelling",
};

export class Felt {
  #hands = new Hands(byId("hands"));

  /**
   * @param {import("../client/index.js").State} state
   * @param {boolean} takesChips
   */
  draw({ felt, bet }, takesChips) {
    const [line, identity] = [byId("result-line"), byId("result-identity")];
    const prompt = bet ? PROMPTS[bet.stage] : takesChips ? "table.prompt.bet" : "table.prompt.no_bets";
    if (!isStale(line, felt?.round ?? prompt)) return;
    byId("felt").classList.toggle("gain", Boolean(felt && isGain(felt.round)));
    line.replaceChildren(...(felt ? drawResult(felt.round) : [element("span", { class: "prompt" }, say(prompt))]));
    identity.replaceChildren(...(felt ? drawIdentity(felt.round, { id: "round-id" }) : []));
    if (felt) showHands(this.#hands, felt.round, felt.table);
    else if (bet?.stage !== "revealing") this.#hands.clear();
  }

  /**
   * Turn the cards over one by one. The round was settled before the first of them shows.
   * @param {Round} round
   * @param {Table} table
   */
  async reveal(round, table) {
    const [game, outcome] = [readGame(table), readOutcome(round)];
    for (let shown = 1; shown <= dealingOrder(outcome).length; shown++) {
      this.#hands.show(game, outcome, shown);
      await flourish(game === "punto-banco" && shown >= 4 ? THIRD_CARD_MS : CARD_MS);
    }
  }
}

/**
 * Getting back no more than was staked is nothing to celebrate, even if one spot won.
 * @param {Round} round
 */
export function isGain(round) {
  return BigInt(round.net) > 0n;
}

/**
 * @param {Hands} hands
 * @param {Round} round
 * @param {Table} table
 */
export function showHands(hands, round, table) {
  const outcome = readOutcome(round);
  hands.show(readGame(table), outcome);
  hands.crown(outcome.winner);
}

/** @param {Round} round */
export function drawResult(round) {
  const outcome = readOutcome(round);
  const { who, why } = decision(outcome);
  const net = say("table.net", { amount: signed(BigInt(round.net), round) });
  return [
    element("span", {}, element("strong", { "data-spot": outcome.winner }, who), ` ${why} `),
    element("span", { class: isGain(round) ? "net gain" : "net" }, net),
  ];
}

/**
 * @param {Round} round
 * @param {Record<string, string>} attributes Of its id.
 */
export function drawIdentity({ number, playedAt, roundId }, attributes = {}) {
  const when = `${say("table.round", { number: BigInt(number) })} · ${moment(playedAt)} `;
  return [element("span", {}, when), element("code", attributes, roundId)];
}
