/** Each player's ledger of unplayed slips, kept where all of this browser's tabs add to it. */

import { WINDOW_SLIPS, replayUnplayed, tallyOf } from "../evidence/ledger.js";
import { readSpot, readTerms } from "./messages.js";
import { Shelf } from "./storage.js";

/**
 * @typedef {import("../evidence/ledger.js").Ledger} Ledger
 * @typedef {import("../evidence/ledger.js").Unplayed} Unplayed
 */

/** @type {Shelf<Ledger>} By player id, and only while it holds an unplayed slip. */
const ledgers = new Shelf("unplayed");

/** @param {string} playerId */
export function tallyFor(playerId) {
  return tallyOf(ledgers.get(playerId) ?? []);
}

/**
 * Count a wager, once however often it is sent.
 * @param {import("./wagers.js").Wager} wager
 * @param {boolean} hasPlayed
 */
export function countWager({ slip: { playerId, requestId, commitment, clientSeed, bets }, table }, hasPlayed) {
  const stakes = bets.map(({ spot, stake }) => ({ spot: readSpot(spot), stake }));
  const entry = hasPlayed ? null : { requestId, commitment, clientSeed, bets: stakes, terms: readTerms(table) };
  change(playerId, (ledger) => [...ledger.filter((each) => each?.requestId !== requestId), entry]);
}

/** @param {import("./messages.js").Slip} slip Its commitment was called stale, and no signed record ends it. */
export function markUnproved({ playerId, requestId }) {
  amend(playerId, requestId, { unproved: true });
}

/**
 * Replay the slips that were turned away from the commitment that a round reveals.
 * @param {import("../evidence/receipts.js").RoundRecord} round A verified one.
 */
export async function learnFrom(round) {
  for (const slip of ledgers.get(round.player_id) ?? []) {
    const net = slip && slip.net === undefined ? await replayUnplayed(slip, round) : undefined;
    if (slip && net !== undefined) amend(round.player_id, slip.requestId, { net });
  }
}

/**
 * @param {string} playerId
 * @param {string} requestId
 * @param {Partial<Unplayed>} news
 */
function amend(playerId, requestId, news) {
  change(playerId, (ledger) => ledger.map((each) => (each?.requestId === requestId ? { ...each, ...news } : each)));
}

/**
 * Read and write in one step, so that no other tab's entry comes in between and is lost.
 * @param {string} playerId
 * @param {(ledger: Ledger) => Ledger} edit
 */
function change(playerId, edit) {
  const latest = edit(ledgers.get(playerId) ?? []).slice(-WINDOW_SLIPS);
  if (latest.some(Boolean)) ledgers.set(playerId, latest);
  else ledgers.delete(playerId);
}
