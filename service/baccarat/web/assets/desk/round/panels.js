/** What a round's page and the player's report both show of its record. */

import { termsOf } from "../../client/game/terms.js";
import { element } from "../../view/dom.js";
import { drawPayout } from "../../view/payouts.js";
import { count, figure, moment, signed } from "../../view/words.js";
import { code, facts, foreign, panel } from "../parts.js";

/** @typedef {import("../../client/evidence/receipts.js").RoundRecord} RoundRecord */

const GAME_NAMES = { "three-card": "Three-card baccarat", "punto-banco": "Punto banco" };

/** @param {RoundRecord} round */
export function totalsOf({ payouts }) {
  const staked = payouts.reduce((total, { stake }) => total + BigInt(stake), 0n);
  const returned = payouts.reduce((total, paid) => total + BigInt(paid.returned), 0n);
  return { staked, returned, net: returned - staked };
}

/** @param {import("../../client/evidence/verify.js").Check[]} checks */
export function cardsAreDoubtful(checks) {
  return checks.some(({ name, status }) => name === "cards" && status === "failed");
}

/** @param {RoundRecord} round */
export function payoutsPanel(round) {
  const terms = termsOf(round.rules);
  const headings = ["Bet on", "Result", "Stake", "Commission", "Returned"].map((each) =>
    element("th", { scope: "col" }, each),
  );
  const net = [
    element("th", { scope: "row", colspan: "4" }, "Net"),
    element("td", {}, signed(totalsOf(round).net, terms)),
  ];
  return panel(
    "Bets and payouts",
    element(
      "table",
      { class: "figures" },
      element("thead", {}, element("tr", {}, ...headings)),
      element("tbody", {}, ...round.payouts.map((paid) => drawPayout(paid, terms))),
      element("tfoot", {}, element("tr", {}, ...net)),
    ),
  );
}

/** @param {RoundRecord} round */
export function recordPanel(round) {
  return panel(
    "Details",
    facts([
      ["Player", foreign(round.player_id)],
      ["Their round", figure(round.number)],
      ["Played", moment(round.played_at)],
      ["Table", foreign(round.table_id)],
      ["Game", `${GAME_NAMES[round.rules.game]}, ${count(round.rules.decks, "deck")}`],
      ["Round id", code(round.round_id)],
      ["Request id", code(round.request_id)],
      ["Commitment", code(round.commitment)],
      ["Server seed", code(round.server_seed)],
      ["Client seed", round.client_seed ? code(round.client_seed) : "None was sent"],
    ]),
  );
}
