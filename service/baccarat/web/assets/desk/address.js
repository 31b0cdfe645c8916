/** The address says which page is open and what it shows, so that Back, a reload and a link all work. */

import { refuseKey } from "./service.js";

/** @typedef {Record<string, string | undefined>} Params */

/**
 * @param {string} page
 * @param {Params} params Empty ones are left out.
 */
export function addressOf(page, params = {}) {
  const query = String(
    new URLSearchParams(Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : []))),
  );
  return `#${page}${query && "?"}${query}`;
}

/** @returns {{page: string, params: Params}} */
export function readAddress() {
  const [page, query = ""] = location.hash.slice(1).split(/\?(.*)/s);
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * Open a page with what the agent typed.
 * @param {string} page
 * @param {Params} params
 */
export function go(page, params) {
  refuseKey(Object.values(params).join());
  const address = addressOf(page, params);
  if (address === location.hash) redraw();
  else location.hash = address;
}

/** @param {string} notice What an action has just done. */
export function redraw(notice = "") {
  dispatchEvent(new CustomEvent("redraw", { detail: notice }));
}

/** Thrown by a page that only leads to another, which takes its place in the history. */
export class Redirect extends Error {
  /** @param {string} address */
  constructor(address) {
    super(address);
    this.address = address;
  }
}

/** @param {{playerId: string, requestId?: string, roundId?: string, transactions?: {transactionId: string}[]}} slip */
export function addressOfSlip({ playerId, requestId, roundId, transactions }) {
  if (roundId) return addressOf("round", { id: roundId });
  return addressOf("slip", { player: playerId, id: requestId || transactions?.[0]?.transactionId });
}
