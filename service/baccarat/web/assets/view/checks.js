/** A verifier's checks, and lists of facts. */

import { printable } from "../client/evidence/faults.js";
import { say } from "../words/speak.js";
import { element, withDetail } from "./dom.js";
import { forReaders } from "./findings.js";

/**
 * @param {import("../client/evidence/verify.js").Check[]} checks
 * @param {import("../client/evidence/receipts.js").RoundRecord | null} round
 */
export function drawChecks(checks, round = null) {
  return forReaders(checks, round).map(({ name, status, title, ...said }) =>
    element(
      "li",
      { class: "check", "data-check": name, "data-status": status },
      element("span", { class: "mark", "aria-hidden": "true" }),
      element("strong", {}, title),
      element("span", { class: "check-status" }, say(`status.${status}`)),
      element("p", {}, ...withDetail(said)),
    ),
  );
}

/** @param {[string, string][]} facts Each a name and a value, for a `<dl>`. */
export function drawFacts(facts) {
  return facts.flatMap(([name, value]) => [element("dt", {}, printable(name)), element("dd", {}, printable(value))]);
}
