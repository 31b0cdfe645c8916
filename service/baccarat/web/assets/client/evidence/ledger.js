/**
 * Counting the slips that did not play, by the same rules as the Python client.
 *
 * A house that has seen a slip's client seed knows its cards, and can turn a winning bet away with any excuse. One
 * such refusal looks like an honest one, so only their number tells.
 */

import { fromHex } from "../game/crypto.js";
import { play } from "../game/rules.js";
import { shuffle } from "../game/shuffle.js";
import { factsOf, pay } from "../game/terms.js";

/**
 * @typedef {object} Unplayed A slip whose client seed was sent, and which did not play.
 * @property {string} requestId
 * @property {string} commitment
 * @property {string} clientSeed
 * @property {{spot: string, stake: string}[]} bets
 * @property {import("../game/terms.js").Terms} terms As the player saw them, less the spots that it left empty.
 * @property {boolean} [unproved] Its commitment was called stale, and no signed record ends it.
 * @property {number} [net] What it would have gained, once a round has revealed the commitment's seed.
 *
 * @typedef {(Unplayed | null)[]} Ledger A player's latest slips, oldest first, with null for one that played.
 * @typedef {{unplayed: number, replayed: number, won: number, lost: number, cause: Cause, warning: string}} Tally
 * @typedef {"" | "unproved" | "too_many"} Cause Why there is a warning, if there is one.
 */

export const WINDOW_SLIPS = 50;
// Slips that met one commitment count once for the first two, so that knocking at a closed table is one event.
const WARN_AT_COMMITMENTS = 10;
const WARN_AT_UNREVEALED = 3;
const WARN_AT_WINNERS = 5;
const WINNERS_EXCUSED_BY_A_LOSER = 3;
const WARNINGS = {
  "": "",
  unproved:
    "The house called a commitment stale, and gave no signed record that ends it. " +
    "Unless its database was restored, it may be refusing bets that would win.",
  too_many:
    "Too many bets went unplayed. Unless outages, a closed table or your play in another window explain it, " +
    "the house may be refusing bets that would win.",
};

/**
 * @param {Ledger} ledger
 * @returns {Tally} Its warning is empty unless there is cause, and is never proof.
 */
export function tallyOf(ledger) {
  const slips = ledger.filter((slip) => slip !== null);
  const unrevealed = slips.filter(({ net }) => net === undefined);
  const won = slips.filter(({ net = 0 }) => net > 0).length;
  const lost = slips.filter(({ net = 0 }) => net < 0).length;
  const commitments = (/** @type {Unplayed[]} */ some) => new Set(some.map(({ commitment }) => commitment)).size;
  /** @type {Cause} */
  let cause = "";
  if (slips.some(({ unproved }) => unproved)) {
    cause = "unproved";
  } else if (
    commitments(slips) >= WARN_AT_COMMITMENTS ||
    commitments(unrevealed) >= WARN_AT_UNREVEALED ||
    won - WINNERS_EXCUSED_BY_A_LOSER * lost >= WARN_AT_WINNERS
  ) {
    cause = "too_many";
  }
  return { unplayed: slips.length, replayed: slips.length - unrevealed.length, won, lost, cause, warning: WARNINGS[cause] };
}

/**
 * What an unplayed slip would have gained, if the round reveals its commitment's seed.
 * @param {Unplayed} slip
 * @param {import("./receipts.js").RoundRecord} round A verified one.
 */
export async function replayUnplayed({ commitment, clientSeed, bets, terms }, round) {
  if (commitment !== round.commitment) return undefined;
  const shoe = await shuffle(fromHex(round.server_seed), clientSeed, terms.decks);
  const facts = factsOf(terms.game, play(terms.game, shoe));
  let net = 0n;
  for (const { spot, stake } of bets) {
    const payout = pay(terms.spots, spot, BigInt(stake), facts);
    if (!payout) return undefined;
    net += payout.returned - payout.stake;
  }
  return Number(net);
}
