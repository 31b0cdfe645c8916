/** A recorded bet as a row of a table of figures. */

import { showName } from "../client/api/tables.js";
import { element } from "./dom.js";
import { lineName, price, summarisePrices } from "./prices.js";
import { figure } from "./words.js";

const RESULT_NAMES = { win: "Won", lose: "Lost", push: "Handed back" };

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
    element("th", { scope: "row", "data-spot": spot }, showName(spot), element("small", {}, prices)),
    element("td", {}, RESULT_NAMES[result], element("small", {}, lineName(line))),
    ...Object.entries({ Stake: stake, Commission: commission, Returned: returned }).map(([label, amount]) =>
      element("td", { "data-label": label }, figure(amount, terms)),
    ),
  );
}
