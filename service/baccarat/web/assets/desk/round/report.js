/**
 * The report for a player: one HTML file that opens offline. It is built from named facts alone, so that no staff
 * reason, actor or word of the wallet's own can reach it.
 */

import { ApiError } from "../../client/api/errors.js";
import { showName } from "../../client/api/tables.js";
import { termsOf } from "../../client/game/terms.js";
import { drawChecks } from "../../view/checks.js";
import { element, saveFile } from "../../view/dom.js";
import { Hands } from "../../view/hands.js";
import { lineName } from "../../view/names.js";
import { price, pricedApart } from "../../view/prices.js";
import { stepsOf } from "../../view/steps.js";
import { figure, moment, sum } from "../../view/words.js";
import { redraw } from "../address.js";
import { banner, box, button, code, facts, fine, foreign, panel, paragraph, present, row, table } from "../parts.js";
import { explain } from "../service.js";
import { STEP_NAMES, describeRefund, describeUnpaid, plainAnswer, unpaid } from "../wallet.js";
import { cardsAreDoubtful, payoutsPanel, recordPanel, totalsOf } from "./panels.js";

/**
 * @typedef {import("../messages.js").Wager} Wager
 * @typedef {import("../parts.js").Part} Part
 * @typedef {import("../../client/evidence/receipts.js").RoundRecord} RoundRecord
 */

const STYLES = new URL("../../styles/player-report.css", import.meta.url);
const HEAD = `<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">`;

/**
 * @param {string} label
 * @param {() => Promise<void>} save
 */
export function saveButton(label, save) {
  return button(label, () => save().catch((error) => redraw(`Nothing was saved. ${explain(error)}`)), "small");
}

/**
 * @param {string} roundId
 * @param {import("./evidence.js").Examined} examined
 * @param {Wager} [wager]
 * @param {import("../messages.js").Refund} [refund]
 */
export function saveRoundReport(roundId, { round, checks, verdict, trust }, wager, refund) {
  const isFair = checks.some(({ name, status }) => name === "fairness" && status === "held");
  return save(`round-${roundId}.html`, "Report on a round", [
    fine(code(roundId)),
    ...drawUnpaid(wager, "refund"),
    refund && banner(describeRefund(refund)),
    banner(verdict),
    round && paragraph(describeMoney(round)),
    ...(round ? [drawDeal(round, cardsAreDoubtful(checks)), payoutsPanel(round)] : []),
    drawWallet(wager),
    round && drawPaytable(round),
    panel("Checks", element("ul", { class: "checks" }, ...drawChecks(checks, round)), fine(trust)),
    panel(
      "What this evidence means",
      paragraph(
        "A check that was not made proves nothing. None shows what your screen displayed, what a wallet paid, or anything about other rounds. ",
        !isFair &&
          "To show that the operator could not choose the cards takes a commitment that you kept before the bet, and a client seed that you chose afterwards.",
      ),
      paragraph(
        "This page is only a summary, and the evidence is the other file. Drop that on the game's replay page, or check it with no account and no connection:",
      ),
      paragraph(element("code", {}, `baccarat verify round-${roundId}.json --key KEY`)),
      paragraph(
        "For KEY, use the operator's public key from a source that you trust, best a copy from before the dispute.",
      ),
    ),
    round && recordPanel(round),
  ]);
}

/**
 * @param {string} playerId
 * @param {string | undefined} requestId
 * @param {import("../parts.js").Finding} finding
 * @param {Wager} [wager]
 */
export function saveSlipReport(playerId, requestId, finding, wager) {
  const name = (wager?.transactions[0].transactionId ?? requestId ?? "").replace(/[^\w-]/g, "_");
  return save(`bet-${name}.html`, "Report on a bet without a round", [
    ...drawUnpaid(wager),
    banner(finding),
    drawWallet(wager),
    panel(
      "Details",
      facts([
        ["Player", foreign(playerId)],
        ["Request id", requestId && code(requestId)],
      ]),
    ),
  ]);
}

/**
 * @param {string} name
 * @param {string} title
 * @param {Part[]} parts
 */
async function save(name, title, parts) {
  const response = await fetch(STYLES).catch(() => null);
  if (!response?.ok) throw new ApiError(null);
  const written = fine(`Written on ${moment(new Date().toISOString())}.`);
  const body = element("body", {}, element("h1", {}, title), ...present(parts), written);
  // The policy of this page would refuse a style element, so that alone is joined as text.
  const head = `${HEAD}${element("title", {}, title).outerHTML}<style>${await response.text()}</style>`;
  saveFile(name, `<!doctype html>\n<html lang="en"><head>${head}</head>${body.outerHTML}</html>\n`, "text/html");
}

/**
 * @param {Wager} [wager]
 * @param {string} [toldElsewhere] A step that has a banner of its own.
 */
function drawUnpaid(wager, toldElsewhere) {
  const owed = unpaid(wager).filter(({ step }) => step !== toldElsewhere);
  return owed.map((each) => wager && banner(describeUnpaid(wager, each)));
}

/** @param {Wager} [wager] */
function drawWallet(wager) {
  if (!wager) return undefined;
  const rows = wager.transactions.map((each) =>
    row(
      [STEP_NAMES[each.step], fine(code(each.transactionId))],
      figure(each.amount, wager),
      each.time && moment(each.time),
      plainAnswer(each),
    ),
  );
  const note = fine("These are the service's own notes, which no signature covers.");
  return panel("The operator's wallet", table(["Transaction", "Amount", "Time", "Its answer"], rows), note);
}

/** @param {RoundRecord} round */
function describeMoney(round) {
  const [terms, { staked, returned }] = [termsOf(round.rules), totalsOf(round)];
  return `The bets came to ${sum(staked, terms)}, and the round returned ${sum(returned, terms)}.`;
}

/**
 * @param {RoundRecord} round
 * @param {boolean} isDoubtful
 */
function drawDeal(round, isDoubtful) {
  const felt = box("hands");
  const hands = new Hands(felt);
  hands.show(round.rules.game, { player: { cards: round.player_cards }, banker: { cards: round.banker_cards } });
  hands.crown(round.winner);
  const steps = stepsOf(round, isDoubtful).map(({ caption }) => element("li", {}, caption));
  return panel("The deal", felt, element("ol", {}, ...steps));
}

/** @param {RoundRecord} round */
function drawPaytable(round) {
  const rows = termsOf(round.rules).spots.map((rules) => {
    const { win, others } = pricedApart(rules);
    const prices = [...(win ? [win] : []), ...others].map((each) =>
      paragraph(`${lineName(each.line) || "Win"}: ${price(each, rules.commission_bps)}`),
    );
    return row(showName(rules.spot), prices);
  });
  return panel("The paytable in the record", table(["Bet on", "Pays"], rows));
}
