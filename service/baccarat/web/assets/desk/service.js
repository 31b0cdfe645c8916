/** The agent's key, what it may do, and the calls made under it. */

import { Connection } from "../client/api/connect.js";
import { ApiError } from "../client/api/errors.js";
import { Shelf } from "../client/api/storage.js";
import { Unreadable } from "../client/evidence/faults.js";
import { SERVICE } from "../session.js";
import { sentence } from "../view/words.js";

/**
 * @typedef {import("./messages.js").Calls} Calls
 * @typedef {"cancel" | "retry" | "exclude" | "limit" | "refund" | "suspend" | "close"} Action
 */

const AGENT = ["cancel", "retry", "exclude", "limit"];
const SUPERVISOR = [...AGENT, "refund", "suspend", "close"];
/** @type {Map<string, string[]>} What to offer each role. The service decides what it allows. */
const ACTIONS = new Map(Object.entries({ audit: [], support: AGENT, supervisor: SUPERVISOR, admin: SUPERVISOR }));
const KEY = /baccarat_[a-z]+_[0-9a-f]{32}/i;
const WRONG_KIND = "that is not a key for the desk; ask for a support or a supervisor key";

const connection = new Connection(SERVICE);
/** @type {Shelf<string>} */
const tab = new Shelf(SERVICE, "desk", () => sessionStorage);
let role = "";

/** Fires "revoked" when the service stops accepting the key. */
export const keyEvents = new EventTarget();

export function keptKey() {
  return tab.get("key");
}

/**
 * The key is kept only once the service has accepted it.
 * @param {string} key Empty on a server without keys.
 * @returns {Promise<Calls["SupportService/GetCaller"][1]>}
 */
export async function signIn(key) {
  if (/[^!-~]/.test(key)) throw new Unreadable("that is not a key; copy it again");
  const caller = await connection.fetchJson("baccarat.v1.SupportService/GetCaller", {}, key).catch((error) => {
    if (isRejection(error)) signOut();
    throw error.reason === "NOT_ALLOWED" ? new Unreadable(WRONG_KIND) : error;
  });
  if (!ACTIONS.has(caller.role)) throw new Unreadable(WRONG_KIND);
  if (key) tab.set("key", key);
  role = caller.role;
  return caller;
}

export function signOut() {
  tab.delete("key");
  role = "";
}

export function isSignedIn() {
  return role !== "";
}

/** @param {Action} action */
export function may(action) {
  return Boolean(ACTIONS.get(role)?.includes(action));
}

/**
 * A key pasted in the wrong field must reach neither the address nor the log.
 * @param {string} text
 */
export function refuseKey(text) {
  if (KEY.test(text)) throw new Unreadable("that looks like a key, which belongs only on the sign-in page");
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Calls[Name][0]} request
 * @returns {Promise<Calls[Name][1]>}
 */
export async function call(name, request) {
  const key = keptKey();
  try {
    return await connection.fetchJson(`baccarat.v1.${name}`, request, key);
  } catch (error) {
    if (isRejection(error) && key === keptKey()) keyEvents.dispatchEvent(new Event("revoked"));
    throw error;
  }
}

/**
 * What went wrong, for the agent. A fault of the page's own is thrown again.
 * @param {unknown} error
 */
export function explain(error) {
  if (error instanceof Unreadable) return sentence(error.message);
  if (!(error instanceof ApiError)) throw error;
  if (isRejection(error)) return "The service does not accept that key.";
  if (error.reason === "SEARCH_TOO_BROAD") return "That would take too long. Add a player, a time or more cards.";
  if (error.reason === "RECORD_DAMAGED") return "A stored record has been changed since it was signed. Escalate this.";
  if (error.reason === "LOG_HALTED") return "The service has stopped until its operator acts. Escalate this.";
  if (error.isUnanswered) return "The service is not answering. Try again in a moment.";
  // The service names a field as the API spells it.
  return sentence(error.message.replace(/^[a-z]+(_[a-z]+)+/, (field) => `the ${field.replaceAll("_", " ")}`));
}

/** @param {unknown} error */
function isRejection(error) {
  return error instanceof ApiError && error.code === "unauthenticated";
}
