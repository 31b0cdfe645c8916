/** A table as the API shows it, and its reading as the terms that a round's record signs. */

import { plainLines } from "../game/terms.js";
import { enumValue } from "./messages.js";

/**
 * @typedef {import("./messages.js").Listed} Listed
 * @typedef {import("./messages.js").OfferedSpot} OfferedSpot
 */

/** @param {Listed} table */
export function readGame(table) {
  return /** @type {import("../game/rules.js").Game} */ (enumValue(table.game).replace("_", "-"));
}

/**
 * The table's `terms`. A 1.0 service lists only `spots`, from which they follow.
 * @param {Listed} table
 * @returns {OfferedSpot[]}
 */
export function offeredSpots({ terms, spots = [], minStake, maxStake, stakeStep }) {
  if (terms) return terms;
  return spots.map(({ spot, pays, ...odds }) => {
    const spotId = enumValue(spot);
    const lines = plainLines(spotId, Number(pays)).map((each) => ({
      line: each.line,
      when: { winner: String(each.when.winner) },
      pays: String(each.pays),
      to: "1",
      chance: each.pays ? odds.winChance : odds.pushChance,
    }));
    return { ...odds, spotId, name: showName(spotId), description: "", minStake, maxStake, stakeStep, lines };
  });
}

/**
 * A spot's or a line's id, for people: "Player pair".
 * @param {string} id
 */
export function showName(id) {
  return id.charAt(0).toUpperCase() + id.slice(1).replaceAll("_", " ");
}

/**
 * @param {Listed} table
 * @returns {import("../game/terms.js").Terms}
 */
export function readTerms(table) {
  const { decks, currency, decimals = 0 } = table;
  const spots = offeredSpots(table).map(readSpotRules);
  return { game: readGame(table), decks, wallet: enumValue(table.wallet), currency: currency || null, decimals, spots };
}

/**
 * @param {OfferedSpot} offered
 * @returns {import("../game/terms.js").SpotRules}
 */
export function readSpotRules(offered) {
  const lines = (offered.lines ?? []).map(({ line, when = {}, pays = "0", to = "0" }) => ({
    line,
    when: Object.fromEntries(Object.entries(when).map(([fact, value]) => [fact, readFact(value)])),
    pays: Number(pays),
    to: Number(to),
  }));
  return { spot: offered.spotId, ...readStakes(offered), commission_bps: offered.commissionBps, lines };
}

/** @param {Listed | OfferedSpot} limits */
export function readStakes({ minStake, maxStake, stakeStep }) {
  return { min_stake: Number(minStake), max_stake: Number(maxStake), stake_step: Number(stakeStep) };
}

/** @param {string} value */
function readFact(value) {
  return /^(true|false|\d)$/.test(value) ? JSON.parse(value) : value;
}
