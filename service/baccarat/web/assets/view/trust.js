/** Whose keys the checks trust: those that the person pasted, or else those that this service lists. */

import { Connection } from "../client/api/connect.js";
import { ApiError } from "../client/api/errors.js";
import { parseKeys } from "../client/evidence/keys.js";
import { fetchKeys } from "../client/play/audit.js";
import { SERVICE } from "../session.js";
import { say } from "../words/speak.js";

/**
 * Pasted keys replace the service's; a mistyped one throws, and never falls back on them.
 * @param {string} pasted
 */
export async function chooseKeys(pasted) {
  if (pasted.trim()) return { keys: await parseKeys(pasted), isPasted: true };
  try {
    const text = await fetchKeys(new Connection(SERVICE));
    return { keys: await parseKeys(text), isPasted: false };
  } catch (error) {
    if (error instanceof ApiError) return { keys: [], isPasted: false };
    throw error;
  }
}

/**
 * @param {Awaited<ReturnType<typeof chooseKeys>>} trust
 */
export function describeTrust({ keys, isPasted }) {
  if (!keys.length) return say("trust.none");
  const ids = keys.map(({ keyId }) => keyId).join(", ");
  return say(isPasted ? "trust.pasted" : "trust.listed", { count: keys.length, ids });
}
