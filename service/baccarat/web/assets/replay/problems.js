/** Why evidence could not be checked, in the reader's language. */

import { ApiError } from "../client/api/errors.js";
import { Unreadable, printable } from "../client/evidence/faults.js";
import { explainRefusal } from "../view/names.js";
import { sentence } from "../view/words.js";
import { say } from "../words/speak.js";

/** @typedef {{text: string, detail?: string}} Said The detail is technical, and in English. */

/** Unreadable input, with a message that is already in the reader's language. */
export class Problem extends Unreadable {
  /**
   * @param {string} text
   * @param {string} [detail]
   */
  constructor(text, detail) {
    super(text);
    this.detail = detail && sentence(detail);
  }
}

/**
 * The client says in English what is wrong with some input. This adds which input it was.
 * @template Result
 * @param {import("../words/speak.js").Key} key
 * @param {Promise<Result>} reading
 */
export function blame(key, reading) {
  return reading.catch((error) => {
    throw error instanceof Unreadable ? new Problem(say(key), error.message) : error;
  });
}

/**
 * @param {ApiError | Unreadable} error
 * @param {boolean} hasAuditKey
 * @returns {Said}
 */
export function explain(error, hasAuditKey) {
  if (error instanceof Problem) return { text: error.message, detail: error.detail };
  if (!(error instanceof ApiError)) return { text: say("problem.evidence"), detail: sentence(error.message) };
  const { reason, code, message } = error;
  if (reason === "CREDENTIAL_MISSING" || reason === "NOT_ALLOWED") return { text: say("problem.needs_key") };
  if (reason === "CREDENTIAL_INVALID" && hasAuditKey) return { text: say("problem.wrong_key") };
  if (reason === "ROUND_NOT_FOUND") return { text: say("problem.no_round") };
  if (!reason) return { text: say("refusal.not_answering") };
  // The service names a field as the API spells it.
  const detail = message.replace(/^[a-z]+(_[a-z]+)+/, (field) => `the ${field.replaceAll("_", " ")}`);
  return { text: explainRefusal(error), detail: code === "invalid_argument" ? printable(sentence(detail)) : undefined };
}
