/** Whose keys the checks trust: those that the person pasted, or else those that this service lists. */

import { Connection } from "../client/api/connect.js";
import { ApiError } from "../client/api/errors.js";
import { parseKeys } from "../client/evidence/keys.js";
import { fetchKeys } from "../client/play/audit.js";
import { SERVICE } from "../session.js";

/**
 * Pasted keys replace the service's; a mistyped one throws, and never falls back on them.
 * @param {string} pasted
 */
export async function chooseKeys(pasted) {
  if (pasted.trim()) return { keys: await parseKeys(pasted), source: "that you pasted" };
  try {
    const text = await fetchKeys(new Connection(SERVICE));
    return { keys: await parseKeys(text), source: "that this service lists, which is the operator's word" };
  } catch (error) {
    if (error instanceof ApiError) return { keys: [], source: "" };
    throw error;
  }
}

/**
 * @param {Awaited<ReturnType<typeof chooseKeys>>} trust
 */
export function describeTrust({ keys, source }) {
  if (!keys.length) return "The service did not list its keys. Paste one to check the signature.";
  const ids = keys.map(({ keyId }) => keyId).join(", ");
  return `Trusting the ${keys.length === 1 ? "key" : "keys"} (${ids}) ${source}.`;
}
