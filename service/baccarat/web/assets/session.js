/** Who is playing: the player of a token from the page's address, one whom the host names, or a guest of the demo. */

import { Connection } from "./client/api/connect.js";
import { Shelf, prefixFor } from "./client/api/storage.js";
import { randomHex } from "./client/game/crypto.js";

/**
 * @typedef {object} Config
 * @property {boolean} demo
 * @property {boolean} open
 * @property {boolean} [rehearsal]
 * @property {string[]} [origins]
 * @property {string} [playerId] Named by an embedding host, whose own login stands in for a token.
 */

export const SERVICE = new URL(".", location.href);
const GUEST_SECRET_BYTES = 32;
const BORROW_TIMEOUT_MS = 1500;
const anonymous = new Connection(SERVICE);
/** @type {Shelf<string>} */
const tab = new Shelf(SERVICE, "session", () => sessionStorage);
/** @type {Shelf<string>} */
const guest = new Shelf(SERVICE, "guest", () => localStorage);

/** @returns {Promise<Config>} */
export function fetchConfig() {
  return anonymous.fetchJson("config.json");
}

export class Session {
  #token;
  #guestSecret;

  /** @param {{token?: string, guestSecret?: string, playerId?: string}} credentials */
  constructor({ token = "", guestSecret, playerId = claimOf(token, "sub") }) {
    this.#token = token;
    this.#guestSecret = guestSecret;
    this.playerId = playerId;
    this.isGuest = guestSecret !== undefined;
  }

  /** The token's BCP 47 tag, or nothing. */
  get language() {
    return claimOf(this.#token, "lang");
  }

  /** The token's way back to the lobby, or nothing. A link can carry any token, so only a web address is given. */
  get lobbyUrl() {
    const url = claimOf(this.#token, "lobby");
    return /^https?:\/\//i.test(url) ? url : "";
  }

  /**
   * Null if there is no token, no host's player and no demo.
   * @param {Config} config
   */
  static async open({ playerId, demo }) {
    if (playerId) return new Session({ playerId });
    const token = tab.get("token");
    if (token) return new Session({ token });
    if (!demo) return null;
    const guestSecret = guest.get("secret") ?? randomHex(GUEST_SECRET_BYTES);
    guest.set("secret", guestSecret);
    return new Session({ token: await fetchGuestToken(guestSecret), guestSecret });
  }

  /** @type {import("./client/index.js").Token} */
  token = async ({ expired }) => {
    if (expired && this.#guestSecret) this.#token = await fetchGuestToken(this.#guestSecret);
    return this.#token;
  };

  /**
   * Go on under a new token. False if it is someone else's.
   * @param {string} token
   */
  renew(token) {
    if (this.isGuest || claimOf(token, "sub") !== this.playerId) return false;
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
  const tabs = openChannel();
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
  const tabs = openChannel();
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

/** The language of this tab's token, or nothing. It is known before the service has answered. */
export function tokenLanguage() {
  return claimOf(tab.get("token") ?? "", "lang");
}

export function forgetToken() {
  tab.delete("token");
}

export function forgetGuest() {
  guest.delete("secret");
}

/**
 * @param {string} secret The same secret always gives the same guest.
 * @returns {Promise<string>}
 */
async function fetchGuestToken(secret) {
  return (await anonymous.fetchJson("demo/guest", { secret })).token;
}

/** A line to the service's other tabs, on which nothing is stored. */
function openChannel() {
  return new BroadcastChannel(`${prefixFor(SERVICE)}token`);
}

/**
 * A claim, or nothing if the token lacks it or is no JWT. Whether the token is good is for the service to say.
 * @param {string} token
 * @param {"sub" | "lang" | "lobby"} name
 */
function claimOf(token, name) {
  try {
    const claims = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(claims, (character) => character.charCodeAt(0));
    return String(JSON.parse(new TextDecoder().decode(bytes))[name] ?? "");
  } catch {
    return "";
  }
}
