/** A verifier's checks, and lists of facts. */

import { printable } from "../client/evidence/faults.js";
import { element } from "./dom.js";
import { forReaders } from "./findings.js";
import { sentence } from "./words.js";

/** @type {Record<string, string>} */
const TITLES = {
  format: "Format",
  signature: "Signature",
  commitment: "Commitment",
  cards: "Cards",
  payouts: "Payouts",
  reply: "Reply",
  inclusion: "In the log",
  witnessed: "Witnesses",
  announced: "Announced first",
  fairness: "Fairness",
  slip: "Your slip",
  stored: "Stored round",
};

/**
 * @param {import("../client/evidence/verify.js").Check[]} checks
 * @param {import("../client/evidence/receipts.js").RoundRecord | null} round
 */
export function drawChecks(checks, round = null) {
  return forReaders(checks, round).map(({ name, status, detail }) =>
    element(
      "li",
      { class: "check", "data-check": name, "data-status": status },
      element("span", { class: "mark", "aria-hidden": "true" }),
      element("strong", {}, TITLES[name]),
      element("span", { class: "check-status" }, status),
      element("p", {}, printable(sentence(detail))),
    ),
  );
}

/** @param {[string, string][]} facts Each a name and a value, for a `<dl>`. */
export function drawFacts(facts) {
  return facts.flatMap(([name, value]) => [element("dt", {}, printable(name)), element("dd", {}, printable(value))]);
}
