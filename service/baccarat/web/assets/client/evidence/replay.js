/** Replay: deal a recorded round again from its seeds. Each function lists what the record gets wrong. */

import { fromHex, sha256, toHex } from "../game/crypto.js";
import { play } from "../game/rules.js";
import { shuffle } from "../game/shuffle.js";
import { factsOf, pay, termsOf } from "../game/terms.js";

/** @typedef {import("./receipts.js").RoundRecord} RoundRecord */

/** @param {RoundRecord} round */
export async function commitmentFaults(round) {
  return differ("commitment", round.commitment, toHex(await sha256(fromHex(round.server_seed))));
}

/** @param {RoundRecord} round */
export async function cardFaults(round) {
  const { player, banker, winner } = await dealAgain(round);
  return [
    ...differ("player_cards", round.player_cards.join(" "), player.cards.join(" ")),
    ...differ("banker_cards", round.banker_cards.join(" "), banker.cards.join(" ")),
    ...differ("winner", round.winner, winner),
  ];
}

/** @param {RoundRecord} round */
export async function payoutFaults(round) {
  const { rules, payouts } = round;
  const [{ spots }, facts] = [termsOf(rules), factsOf(rules.game, await dealAgain(round))];
  const [offered, staked] = [spots, payouts].map((list) => list.map(({ spot }) => spot));
  const faults = differ("the list of spots", staked.join(), offered.filter((spot) => staked.includes(spot)).join());
  for (const [index, recorded] of payouts.entries()) {
    const { spot, stake } = recorded;
    const payout = pay(spots, spot, BigInt(stake), facts);
    if (!payout) {
      faults.push(`the rules do not allow a stake of ${stake} on ${spot}`);
      continue;
    }
    for (const field of /** @type {const} */ (["line", "result", "commission", "returned"])) {
      const [given, due] = [recorded, payout].map((each) => String(each[field] ?? "(none)"));
      if (field in recorded) faults.push(...differ(`payouts[${index}].${field}`, given, due));
    }
  }
  if ((round.balance === null) === (rules.wallet === "credits")) {
    faults.push(`a balance of ${round.balance} is not that of a ${rules.wallet} table`);
  } else if (round.balance !== null && round.balance < payouts.reduce((sum, { returned }) => sum + returned, 0)) {
    faults.push(`a balance of ${round.balance} means that the stakes overdrew it`);
  }
  return faults;
}

/** @param {RoundRecord} round */
async function dealAgain({ rules, server_seed, client_seed }) {
  return play(rules.game, await shuffle(fromHex(server_seed), client_seed, rules.decks));
}

/**
 * @param {string} field
 * @param {string} recorded
 * @param {string} replayed
 */
function differ(field, recorded, replayed) {
  return recorded === replayed ? [] : [`${field} is recorded as ${recorded}, but replays as ${replayed}`];
}
