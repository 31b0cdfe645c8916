/** Who is playing: the player of a token from the page's address, or a guest of the demo. */

import { randomHex } from "../game/crypto.js";
import { ApiError, call, fetchGuest } from "./connect.js";
import { Shelf, openChannel } from "./storage.js";

/** @typedef {import("./messages.js").Calls} Calls */

const GUEST_SECRET_BYTES = 32;
const BORROW_TIMEOUT_MS = 1500;
/** @type {Shelf<string>} */
const tab = new Shelf("session", "sessionStorage");
/** @type {Shelf<string>} */
const guest = new Shelf("guest");

export class Session {
  #token;
  #guestSecret;

  /**
   * @param {string} token
   * @param {string} [guestSecret]
   */
  constructor(token, guestSecret) {
    this.#token = token;
    this.#guestSecret = guestSecret;
    this.playerId = playerOf(token);
    this.isGuest = guestSecret !== undefined;
  }

  /**
   * Null if there is no token and no demo.
   * @param {import("./connect.js").Config} config
   */
  static async open(config) {
    const token = tab.get("token");
    if (token) return new Session(token);
    if (!config.demo) return null;
    const secret = guest.get("secret") ?? randomHex(GUEST_SECRET_BYTES);
    guest.set("secret", secret);
    return new Session((await fetchGuest(secret)).token, secret);
  }

  /**
   * @template {keyof Calls} Name
   * @param {Name} name
   * @param {Calls[Name][0]} request
   */
  async call(name, request) {
    const sent = this.#token;
    try {
      return await call(name, request, sent);
    } catch (error) {
      if (!(error instanceof ApiError && error.reason === "TOKEN_EXPIRED")) throw error;
      if (this.#guestSecret) this.#token = (await fetchGuest(this.#guestSecret)).token;
      else if (this.#token === sent) throw error;
      return call(name, request, this.#token);
    }
  }

  /**
   * Go on under a new token. False if it is someone else's.
   * @param {string} token
   */
  renew(token) {
    if (this.isGuest || playerOf(token) !== this.playerId) return false;
    this.#token = token;
    return true;
  }
}

/** Move a token out of the address bar, where it would be bookmarked and shared, and keep it for this tab. */
export function takeToken() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  if (token === null) return null;
  keepToken(token);
  fragment.delete("token");
  const address = new URL(location.href);
  address.hash = fragment.toString();
  history.replaceState(null, "", address);
  return token;
}

/** @param {string} token */
export function keepToken(token) {
  tab.set("token", token);
}

/**
 * Share this tab's token with another of the service's tabs that is opening one of the player's rounds.
 * @param {(roundId: string) => boolean} isOwn
 */
export function lendToken(isOwn) {
  const tabs = openChannel("token");
  tabs.onmessage = ({ data: { wanted } }) => {
    const token = tab.get("token");
    if (token && isOwn(wanted)) tabs.postMessage({ roundId: wanted, token });
  };
}

/**
 * Ask the open tables for the token of a round's player, and keep it for this tab. False if none has it.
 * @param {string} roundId
 * @returns {Promise<boolean>}
 */
export function borrowToken(roundId) {
  const tabs = openChannel("token");
  return new Promise((resolve) => {
    setTimeout(resolve, BORROW_TIMEOUT_MS, false);
    tabs.onmessage = ({ data }) => {
      if (data.roundId !== roundId) return;
      keepToken(data.token);
      resolve(true);
    };
    tabs.postMessage({ wanted: roundId });
  }).finally(() => tabs.close());
}

export function forgetToken() {
  tab.delete("token");
}

export function forgetGuest() {
  guest.delete("secret");
}

/**
 * The token's `sub`, or nothing if it is no JWT. Whether the token is good is for the service to say.
 * @param {string} token
 */
function playerOf(token) {
  try {
    const claims = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(claims, (character) => character.charCodeAt(0));
    return String(JSON.parse(new TextDecoder().decode(bytes)).sub ?? "");
  } catch {
    return "";
  }
}
