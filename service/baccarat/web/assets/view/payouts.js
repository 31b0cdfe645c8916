/** A recorded bet as a row of a table of figures. */

import { say } from "../words/speak.js";
import { element } from "./dom.js";
import { lineName, spotName } from "./names.js";
import { price, summarisePrices } from "./prices.js";
import { figure } from "./words.js";

/**
 * @param {import("../client/evidence/receipts.js").RecordedPayout} paid
 * @param {import("../client/game/terms.js").Terms} terms A doctored record's may lack the spot or the line.
 */
export function drawPayout({ spot, stake, line, result, commission, returned }, terms) {
  const rules = terms.spots.find((each) => each.spot === spot);
  const won = rules?.lines.find((each) => each.line === line && each.pays);
  const prices = won ? price(won, rules?.commission_bps) : rules ? summarisePrices(rules) : "";
  return element(
    "tr",
    {},
    element("th", { scope: "row", "data-spot": spot }, spotName(spot), element("small", {}, prices)),
    element("td", {}, say(`result.${result}`), element("small", {}, lineName(line))),
    element("td", { "data-label": say("payout.stake") }, figure(stake, terms)),
    element("td", { "data-label": say("payout.commission") }, figure(commission, terms)),
    element("td", { "data-label": say("payout.returned") }, figure(returned, terms)),
  );
}
