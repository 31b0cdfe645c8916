/** The dialog of rules, paytable and odds. Every word and figure of the game comes from ListTables. */

import { readSpotRules, showName } from "../client/api/tables.js";
import { byId, element } from "../view/dom.js";
import { price, pricedApart } from "../view/prices.js";
import { count, figure, percent } from "../view/words.js";

/**
 * @param {import("../client/api/messages.js").Table} table
 * @param {{haveChanged: boolean}} options
 */
export function showRules(table, { haveChanged }) {
  const pace = table.minIntervalMs ? ` Rounds are at least ${table.minIntervalMs / 1000} s apart.` : "";
  byId("rules-changed").hidden = !haveChanged;
  byId("rules-title").textContent = table.name;
  byId("rules-shoe").textContent = `The shoe holds ${count(table.decks, "deck")}.${pace}`;
  byId("rules-text").replaceChildren(...table.howToPlay.map((rule) => element("li", {}, rule)));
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
  const { spotId, name, description, commissionBps, winChance, pushChance, expectedReturn } = offered;
  const rules = readSpotRules(offered);
  const { win, others } = pricedApart(rules);
  const [least, most, step] = [rules.min_stake, rules.max_stake, rules.stake_step].map((each) => figure(each, money));
  const note = `${description} Takes ${least} to ${most}, in steps of ${step}.`;
  const lines = others.map((line) => {
    const { chance } = offered.lines[rules.lines.indexOf(line)];
    const shares = line.pays ? [share(chance), ""] : ["", share(chance)];
    return drawRow("line", showName(line.line), [price(line, commissionBps), ...shares, ""]);
  });
  return element(
    "tbody",
    { "data-spot": spotId },
    drawRow("", name, [win ? price(win, commissionBps) : "", ...[winChance, pushChance, expectedReturn].map(share)]),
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
