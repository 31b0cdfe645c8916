/** The dialog of rules, paytable and odds. Every figure of the game comes from ListTables. */

import { readSpotRules } from "../client/api/tables.js";
import { byId, element } from "../view/dom.js";
import { describeSpot, howToPlay, lineName, spotName, tableName } from "../view/names.js";
import { price, pricedApart } from "../view/prices.js";
import { figure, percent } from "../view/words.js";
import { paragraph, say } from "../words/speak.js";

/**
 * @param {import("../client/api/messages.js").Table} table
 * @param {{haveChanged: boolean}} options
 */
export function showRules(table, { haveChanged }) {
  const pace = table.minIntervalMs > 0 && say("table.rules.pace", { seconds: table.minIntervalMs / 1000 });
  byId("rules-changed").hidden = !haveChanged;
  byId("rules-title").textContent = tableName(table);
  byId("rules-shoe").textContent = paragraph(say("table.rules.shoe", { count: table.decks }), pace);
  byId("rules-text").replaceChildren(...howToPlay(table).map((rule) => element("li", {}, rule)));
  const paytable = byId("paytable", HTMLTableElement);
  paytable.replaceChildren(paytable.createTHead(), ...table.terms.map((offered) => drawTerms(offered, table)));
  byId("rules", HTMLDialogElement).showModal();
}

/**
 * A row for the spot, one for each line that has a price of its own, and a note.
 * @param {import("../client/index.js").OfferedSpot} offered
 * @param {import("../client/game/money.js").Money} money
 */
function drawTerms(offered, money) {
  const { spotId, commissionBps, winChance, pushChance, expectedReturn } = offered;
  const rules = readSpotRules(offered);
  const { win, others } = pricedApart(rules);
  const [least, most, step] = [rules.min_stake, rules.max_stake, rules.stake_step].map((each) => figure(each, money));
  const note = paragraph(describeSpot(offered), say("table.rules.stakes", { least, most, step }));
  const lines = others.map((line) => {
    const { chance } = offered.lines[rules.lines.indexOf(line)];
    const shares = line.pays ? [share(chance), ""] : ["", share(chance)];
    return drawRow("line", lineName(line.line), [price(line, commissionBps), ...shares, ""]);
  });
  const chances = [winChance, pushChance, expectedReturn].map(share);
  return element(
    "tbody",
    { "data-spot": spotId },
    drawRow("", spotName(spotId), [win ? price(win, commissionBps) : "", ...chances]),
    ...lines,
    element("tr", { class: "note" }, element("td", { colspan: "5" }, note)),
  );
}

/**
 * @param {string} kind
 * @param {string} name
 * @param {string[]} cells
 */
function drawRow(kind, name, cells) {
  const figures = cells.map((text) => element("td", {}, text));
  return element("tr", { class: kind }, element("th", { scope: "row" }, name), ...figures);
}

/** @param {{value: number}} fraction */
function share({ value }) {
  return value ? percent(value) : "–";
}
