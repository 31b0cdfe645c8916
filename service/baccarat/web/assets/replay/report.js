/** What the replay page says about one piece of evidence. */

import { showName } from "../client/api/tables.js";
import { isRehearsal } from "../client/evidence/receipts.js";
import { differsFromKept, needsUpgrade, statusOf } from "../client/evidence/verify.js";
import { termsOf } from "../client/game/terms.js";
import { drawChecks, drawFacts } from "../view/checks.js";
import { byId, element } from "../view/dom.js";
import { lineName, price, summarisePrices } from "../view/prices.js";
import { count, figure, moment, sentence, signed } from "../view/words.js";
import { Stepper } from "./stepper.js";

/**
 * @typedef {import("../client/evidence/receipts.js").RoundRecord} RoundRecord
 * @typedef {import("../client/evidence/receipts.js").AnyRecord} AnyRecord
 */

const HEADLINES = {
  held: "Verified",
  failed: "Failed verification",
  "not checked": "Not checked",
  "not yet": "Not yet witnessed",
};
const GAME_NAMES = { "three-card": "Three-card baccarat", "punto-banco": "Punto banco" };
const RESULT_NAMES = { win: "Won", lose: "Lost", push: "Handed back" };
const MAX_FIELDS_SHOWN = 40;
const MEANINGS = new Map([
  ["commitment", "It gives out the commitment to a player's next round."],
  ["key", "It records that a key came into use."],
  ["transfer", "It records credits moved outside a round: a buy-in, a cash-out or a correction."],
  ["refund", "It gives back what a player lost on one round. Its amount is in credits or minor units."],
  ["cancellation", "It promises that a request id has played no round, and never will."],
  ["rules", "It records the rules that a table is played under."],
  ["table-status", "It records that a table, or all play, was closed or opened."],
  ["player-status", "It records that a player was suspended, or let back in."],
  ["exclusion", "It bars a player from all tables until a time, and nothing can lift it."],
  ["loss-limit", "It sets or lifts a limit on a player's losses. Its amount is in credits or minor units."],
  ["recovery", "It records that the service's database was restored."],
  ["loss", "It keeps the receipt of a round that a restore lost."],
]);

const stepper = new Stepper();

/**
 * @param {import("../client/evidence/receipts.js").Receipt | null} receipt Null if it is too malformed to show.
 * @param {import("../client/evidence/verify.js").Check[]} checks
 * @param {string} trustNote Whose keys were trusted.
 */
export function showReport(receipt, checks, trustNote) {
  const status = differsFromKept(checks) ? "not checked" : statusOf(checks);
  const round = receipt?.round;
  byId("verdict").dataset.status = byId("felt").dataset.status = status;
  byId("verdict-title").textContent = headline(checks);
  byId("verdict-rehearsal").hidden = !(receipt && isRehearsal(receipt));
  byId("verdict-text").textContent = summarise(receipt, checks);
  const witnessed = status === "held" && checks.find(({ name }) => name === "witnessed");
  byId("verdict-witnesses").hidden = !witnessed;
  byId("verdict-witnesses-text").textContent = witnessed ? sentence(witnessed.detail) : "";
  byId("verdict-trust").textContent = receipt ? trustNote : "";
  byId("checks").replaceChildren(...drawChecks(checks, round));
  byId("felt").hidden = byId("money").hidden = !round;
  byId("record").hidden = byId("save").hidden = !receipt;
  if (receipt) byId("facts").replaceChildren(...drawFacts(round ? roundFacts(round) : recordFacts(receipt.record)));
  if (round) showRound(round, checks, status === "failed", isRehearsal(receipt));
  byId("welcome").hidden = true;
  byId("report").hidden = false;
}

/** @param {import("../client/evidence/verify.js").Check[]} checks */
function headline(checks) {
  if (differsFromKept(checks)) return "Differs from what was kept";
  return needsUpgrade(checks) ? "Cannot check; upgrade" : HEADLINES[statusOf(checks)];
}

export function hideReport() {
  byId("welcome").hidden = false;
  byId("report").hidden = true;
}

/**
 * @param {import("../client/evidence/receipts.js").Receipt | null} receipt
 * @param {import("../client/evidence/verify.js").Check[]} checks
 */
function summarise(receipt, checks) {
  const status = statusOf(checks);
  const tally = (/** @type {string} */ wanted) => checks.filter((check) => check.status === wanted).length;
  if (differsFromKept(checks)) {
    return (
      "The record holds. Compare the two values under Fairness for a slip in copying; " +
      "if there is none, this is not the round that the player asked for."
    );
  }
  if (needsUpgrade(checks)) return "No check failed, but a record is of a later type than this page can read.";
  if (status === "failed") return `${count(tally("failed"), "check")} failed. Do not rely on what this record says.`;
  if (status === "not yet") return "No check failed, but no quorum of witnesses has cosigned this yet.";
  if (status !== "held" && checks.some((check) => check.name === "signature" && check.status === "held")) {
    const why = checks.find(({ name }) => name === "witnessed")?.detail;
    return `The signature holds, but the witnesses were not checked: ${why}.`;
  }
  const skipped = tally("not checked") ? `; ${tally("not checked")} could not be made` : "";
  const outcome =
    status === "held"
      ? `${count(tally("held"), "check")} held in this browser${skipped}.`
      : "The signature could not be checked, so anyone could have written this.";
  return receipt && !receipt.round ? `${describeType(receipt.record.type)} ${outcome}` : outcome;
}

/** @param {string} type */
function describeType(type) {
  const kind = /^baccarat\.([a-z_-]{1,40})\.v\d+$/.exec(type)?.[1] ?? "";
  return `This is a ${kind.replace(/[_-]/g, " ")} record, not a round. ${MEANINGS.get(kind) ?? ""}`.trim();
}

/**
 * @param {RoundRecord} round
 * @param {import("../client/evidence/verify.js").Check[]} checks
 * @param {boolean} hasFailed
 * @param {boolean} isTest
 */
function showRound(round, checks, hasFailed, isTest) {
  stepper.load(
    round,
    checks.some(({ name, status }) => name === "cards" && status === "failed"),
  );
  byId("money-doubt").hidden = !hasFailed;
  const caveat = hasFailed ? "failed verification" : "not a live game";
  byId("ribbon").textContent = `${isTest ? "Rehearsal" : "Replay"} · ${caveat}`;
  byId("identity").replaceChildren(
    element("span", {}, `Round ${figure(round.number)} · ${moment(round.played_at)} `),
    element("code", {}, round.round_id),
  );
  const terms = termsOf(round.rules);
  const net = round.payouts.reduce((sum, paid) => sum + BigInt(paid.returned - paid.stake), 0n);
  byId("payouts").replaceChildren(...round.payouts.map((paid) => drawPayout(paid, terms)));
  byId("net").textContent = signed(net, terms);
}

/**
 * @param {import("../client/evidence/receipts.js").RecordedPayout} paid
 * @param {import("../client/game/terms.js").Terms} terms A doctored record's may lack the spot or the line.
 */
function drawPayout({ spot, stake, line, result, commission, returned }, terms) {
  const rules = terms.spots.find((each) => each.spot === spot);
  const won = rules?.lines.find((each) => each.line === line && each.pays);
  const prices = won ? price(won, rules?.commission_bps) : rules ? summarisePrices(rules) : "";
  return element(
    "tr",
    {},
    element("th", { scope: "row", "data-spot": spot }, showName(spot), element("small", {}, prices)),
    element("td", {}, RESULT_NAMES[result], element("small", {}, lineName(line))),
    ...[stake, commission, returned].map((amount) => element("td", {}, figure(amount, terms))),
  );
}

/**
 * @param {RoundRecord} round
 * @returns {[string, string][]}
 */
function roundFacts(round) {
  const { currency, decimals, wallet } = termsOf(round.rules);
  /** @type {[string, string][]} */
  const money = currency ? [["Currency", `${currency}, to ${count(decimals, "decimal place")}`]] : [];
  return [
    ["Player id", round.player_id],
    ["Request id", round.request_id],
    ["Table", round.table_id],
    ["Game", `${GAME_NAMES[round.rules.game]}, ${count(round.rules.decks, "deck")}`],
    ...money,
    ["Balance after", round.balance === null ? `Kept by the ${wallet}` : figure(round.balance)],
    ["Commitment", round.commitment],
    ["Pinned", round.pinned ? "Yes, by the operator's word" : "No"],
    ["Server seed", round.server_seed],
    ["Client seed", round.client_seed || "(empty)"],
    ["Log", round.origin],
  ];
}

/**
 * @param {AnyRecord} record
 * @returns {[string, string][]}
 */
function recordFacts(record) {
  return Object.entries(record)
    .slice(0, MAX_FIELDS_SHOWN)
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
}
