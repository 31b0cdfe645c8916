/** The dialog of rules, paytable and odds. Every word and figure of the game comes from ListTables. */

import { readSpot } from "../client/api/messages.js";
import { byId, element } from "../view/dom.js";
import { SPOT_NAMES, count, figure, percent, price } from "../view/words.js";

/**
 * @param {import("../client/api/messages.js").Table} table
 * @param {{haveChanged: boolean}} options
 */
export function showRules(table, { haveChanged }) {
  const pace = table.minIntervalMs ? ` Rounds are at least ${table.minIntervalMs / 1000} s apart.` : "";
  byId("rules-changed").hidden = !haveChanged;
  byId("rules-title").textContent = table.name;
  byId("rules-limits").textContent =
    `Each spot takes ${figure(table.minStake)} to ${figure(table.maxStake)} credits, in steps of ` +
    `${figure(table.stakeStep)}. The shoe holds ${count(table.decks, "deck")}.${pace}`;
  byId("rules-text").replaceChildren(...table.howToPlay.map((rule) => element("li", {}, rule)));
  byId("paytable").replaceChildren(...table.spots.map(drawTerms));
  byId("rules", HTMLDialogElement).showModal();
}

/** @param {import("../client/api/messages.js").SpotTerms} terms */
function drawTerms({ spot, pays, commissionBps, winChance, pushChance, expectedReturn }) {
  const shares = [winChance, pushChance, expectedReturn].map(({ value }) => (value ? percent(value) : "–"));
  return element(
    "tr",
    {},
    element("th", { scope: "row", "data-spot": readSpot(spot) }, SPOT_NAMES[readSpot(spot)]),
    ...[price(pays, commissionBps), ...shares].map((text) => element("td", {}, text)),
  );
}
