/** One round: where its money stands, its replay and its checks. */

import { Unreadable } from "../../client/evidence/faults.js";
import { termsOf } from "../../client/game/terms.js";
import { drawChecks } from "../../view/checks.js";
import { element, saveFile } from "../../view/dom.js";
import { Stepper } from "../../view/stepper.js";
import { figure, moment, sum } from "../../view/words.js";
import { refundButton } from "../actions.js";
import { Redirect } from "../address.js";
import {
  banner,
  box,
  button,
  code,
  facts,
  field,
  fine,
  foreign,
  form,
  heading,
  input,
  panel,
  paragraph,
  playerLink,
} from "../parts.js";
import { examine } from "../round/evidence.js";
import { cardsAreDoubtful, payoutsPanel, recordPanel, totalsOf } from "../round/panels.js";
import { saveButton, saveRoundReport } from "../round/report.js";
import { call } from "../service.js";
import { when } from "../times.js";
import { describeRefund, unpaid, unpaidBanners, walletPanel } from "../wallet.js";
import { addressOfMatch, find } from "./find.js";

/**
 * @typedef {import("../../client/evidence/receipts.js").RoundRecord} RoundRecord
 * @typedef {import("../round/evidence.js").Examined} Examined
 * @typedef {import("../messages.js").Wager} Wager
 * @typedef {import("../messages.js").Refund} Refund
 */

/** @param {import("../address.js").Params} params */
export async function roundPage({ id = "", transaction }) {
  const match = (await find(id)).find(({ kind }) => kind === "MATCH_KIND_ROUND");
  if (!match?.roundId) throw new Unreadable("no round has that id; if the player has its receipt, escalate this");
  if (match.lost) throw new Redirect(addressOfMatch(match, id));
  const { roundId, playerId, wager } = match;
  let [examined, { refund }] = await Promise.all([examine(roundId), call("SupportService/GetRefund", { roundId })]);
  const { round } = examined;

  const [verdict, checks] = [box("flow"), box("flow")];
  const show = () => {
    const advice = examined.verdict.status === "failed" ? " Save both files, and escalate this." : "";
    verdict.replaceChildren(banner({ ...examined.verdict, text: examined.verdict.text + advice }));
    checks.replaceChildren(
      element("ul", { class: "checks" }, ...drawChecks(examined.checks, round)),
      fine(examined.trust),
    );
  };
  show();
  const kept = keptForm(async (values) => {
    examined = await examine(roundId, values);
    show();
    verdict.scrollIntoView({ block: "nearest" });
  });

  const about = element(
    "span",
    {},
    playerLink(playerId),
    ...(round ? [" at table ", foreign(round.table_id), ` · ${when(round.played_at)}`] : []),
  );
  return {
    title: "Round",
    parts: [
      heading(
        "",
        round ? `Round ${figure(round.number)}` : "Round",
        about,
        button("Save the evidence", () => saveFile(`round-${roundId}.json`, examined.file), "small"),
        saveButton("Save the player's report", () => saveRoundReport(roundId, examined, wager, refund)),
      ),
      ...unpaidBanners(wager),
      transaction && paragraph("Transaction ", code(transaction), " belongs to this round, so its bet was played."),
      verdict,
      box(
        "columns",
        round && box("lead", moneyPanel(round, wager, refund)),
        box(
          "stack",
          round && drawFelt(round, examined),
          round && payoutsPanel(round),
          walletPanel(wager, transaction),
          round && recordPanel(round),
        ),
        box("aside", panel("Checks", checks), panel("What the player kept", ...kept)),
      ),
    ],
  };
}

/**
 * @param {RoundRecord} round
 * @param {Examined} examined
 */
function drawFelt(round, { checks, verdict }) {
  const control = (/** @type {string} */ id, label = "", style = "") =>
    element("button", { type: "button", id, class: `button ${style}` }, label);
  const slider = element("input", { type: "range", id: "step", min: "0", "aria-label": "Step of the deal" });
  const felt = element(
    "section",
    { class: "felt", "aria-label": "Replay of the deal", "data-status": verdict.status },
    element(
      "p",
      { class: "ribbon" },
      `Replay · ${verdict.status === "failed" ? "failed verification" : "not a live game"}`,
    ),
    element("div", { class: "hands", id: "hands" }),
    element("p", { class: "caption", id: "caption", role: "status" }),
    element("p", { class: "identity" }, moment(round.played_at), code(round.round_id)),
    box("stepper", slider, control("back", "Back"), control("play", "", "primary"), control("next", "Next")),
  );
  new Stepper(felt).load(round, cardsAreDoubtful(checks));
  return felt;
}

/**
 * @param {RoundRecord} round
 * @param {Wager} [wager]
 * @param {Refund} [refund]
 */
function moneyPanel(round, wager, refund) {
  const terms = termsOf(round.rules);
  const { staked, returned, net } = totalsOf(round);
  const result = net
    ? `The player ${net > 0 ? "won" : "lost"} ${sum(net > 0 ? net : -net, terms)}`
    : "The player broke even";
  const offer = net < 0 && !refund && refundButton(round, sum(-net, terms));
  return panel(
    "The money",
    element("strong", {}, result),
    paragraph(
      `They staked ${sum(staked, terms)}, and the round returned ${sum(returned, terms)}. `,
      describePayment(round, wager),
    ),
    offer,
    refund && banner(describeRefund(refund)),
    refund &&
      facts([
        ["Refunded", when(refund.time)],
        ["By", refund.actor && foreign(refund.actor)],
        ["Reason", refund.reason && foreign(refund.reason)],
        [refund.payer === "REFUND_PAYER_OPERATOR" ? "Pay once, under" : "Payment id", code(refund.paymentId)],
      ]),
  );
}

/**
 * @param {RoundRecord} round
 * @param {Wager} [wager]
 */
function describePayment(round, wager) {
  if (round.balance !== null) return `It was settled in credits at once, which left ${figure(round.balance)}.`;
  if (round.rules.wallet === "host")
    return "Your own system keeps this table's money: check there that each moved once.";
  const win = wager?.transactions.find(({ step }) => step === "win");
  if (!win) return "The service has no note of what the wallet was told.";
  if (!totalsOf(round).returned) return "There was nothing to pay.";
  if (unpaid(wager).includes(win)) return "The wallet has not accepted that yet. Pay nothing by hand.";
  return `The operator's wallet accepted that${win.time ? ` on ${when(win.time)}` : ""}.`;
}

/** @param {(values: Record<string, string>) => Promise<void>} check */
function keptForm(check) {
  const text = (/** @type {string} */ name) => element("textarea", { name, rows: "2", spellcheck: "false" });
  const more = element(
    "details",
    {},
    element("summary", {}, "Keys and witnesses"),
    field("Public keys, to trust in place of the service's", text("keys")),
    field("Witness policy", text("witnessPolicy")),
  );
  return [
    fine("Optional. Use only the player's own copies from before the bet: values copied from this page prove nothing."),
    form(
      [field("Commitment", input("commitment")), field("Client seed", input("clientSeed")), more],
      "Check again",
      check,
    ),
  ];
}
