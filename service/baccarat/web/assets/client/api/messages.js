/**
 * The API's messages as Connect's JSON gives them, and their reading as the game's own values.
 *
 * An int64 is a string, which becomes a bigint here. A field that the proto does not mark `optional` is left out
 * when it is empty, so lists may be missing.
 */

/**
 * @typedef {import("../game/rules.js").Spot} Spot
 * @typedef {import("../game/rules.js").Hand} Hand
 * @typedef {string} Int64 Decimal digits, such as "195". Convert with `BigInt` before adding or comparing.
 * @typedef {{value: number}} Fraction
 * @typedef {{
 *   spot: string, pays: Int64, commissionBps: number,
 *   winChance: Fraction, pushChance: Fraction, expectedReturn: Fraction,
 * }} SpotTerms
 * @typedef {{line: string, when: Record<string, string>, pays: Int64, to: Int64, chance: Fraction}} PricedLine
 * @typedef {{
 *   spotId: string, name: string, description: string, minStake: Int64, maxStake: Int64, stakeStep: Int64,
 *   commissionBps: number, lines: PricedLine[], winChance: Fraction, pushChance: Fraction, expectedReturn: Fraction,
 * }} OfferedSpot
 * @typedef {{
 *   tableId: string, name: string, game: string, decks: number, minStake: Int64, maxStake: Int64, stakeStep: Int64,
 *   chips: Int64[], spots?: SpotTerms[], terms: OfferedSpot[], howToPlay: string[], wallet: string, rulesId: string,
 *   open: boolean, minIntervalMs: number, currency?: string, decimals?: number,
 * }} Table `terms` lists its 3 to 12 spots, whose `lines` pay `pays` to `to`. With no `currency`, money is credits.
 * @typedef {{spot?: string, spotId?: string, stake: Int64}} Bet A wager that release 1.1 stored may have only `spot`.
 * @typedef {{
 *   requestId: string, playerId: string, tableId: string, bets: Bet[],
 *   clientSeed: string, commitment: string, rulesId: string,
 * }} Slip
 * @typedef {{
 *   roundId: string, playerId: string, number: Int64, requestId: string, tableId: string, playedAt: string,
 *   playerHand: Hand, bankerHand: Hand, winner: string, reason: string,
 *   payouts: (Bet & {line?: string, result: string, commission: Int64, returned: Int64})[],
 *   totalStaked: Int64, totalReturned: Int64, net: Int64, balance?: Int64, currency?: string, decimals?: number,
 *   fairness: {commitment: string, pinned: boolean, serverSeed: string, clientSeed?: string, nextCommitment: string},
 *   receipt: string,
 * }} Round Draw the result from `winner`, `reason` and `payouts`. Only a table on credits gives a `balance`.
 * @typedef {{
 *   playerId: string, tableId?: string, startTime?: string, endTime?: string, number?: Int64, requestId?: string,
 *   pageSize?: number, pageToken?: string,
 * }} Search
 * @typedef {{spot: string, minStake: bigint, maxStake: bigint, stakeStep: bigint}} Limits
 * @typedef {{commitment: string, nextNumber: Int64, balance: Int64, receipt: string}} Seated
 * @typedef {{
 *   period: string, currency?: string, decimals?: number, amount: Int64, lost: string, left: string,
 *   nextAt?: string, nextAmount?: Int64,
 * }} LossLimit `nextAt` and `nextAmount` tell of a change that is waiting.
 *   With `nextAt` and no `nextAmount`, it is waiting to be lifted.
 * @typedef {{
 *   playerId: string, suspended: boolean, suspensionReason?: string, excludedUntil?: string, exclusionReason?: string,
 *   limits?: LossLimit[],
 * }} Player
 * @typedef {{player: Player, changed?: boolean, receipt?: string}} Changed
 * @typedef {{step: string, transactionId: string, amount: Int64, pending?: boolean, time?: string}} WalletTransaction
 * @typedef {{
 *   tableId: string, currency?: string, decimals?: number, transactions?: WalletTransaction[], refusal?: string,
 * }} WalletWager
 * @typedef {{
 *   roundId: string, amount: Int64, currency?: string, decimals?: number, payer: string, paymentId: string,
 *   summary: string, balance?: Int64,
 * }} Refund
 * @typedef {{
 *   kind: string, time: string, receipt?: string, actor?: string, reason?: string, requestId?: string,
 *   roundId?: string, round?: Round, wager?: WalletWager, refund?: Refund, transferKind?: string, amount?: Int64,
 *   balance?: Int64, period?: string, currency?: string, decimals?: number, effectiveAt?: string, until?: string,
 * }} PlayerEvent The fields that do not belong to its kind are left out.
 * @typedef {{
 *   playerId: string, startTime?: string, endTime?: string, pageSize?: number, pageToken?: string,
 * }} StatementPage
 *
 * @typedef {{
 *   "GameService/ListTables": [{}, {tables?: Table[]}],
 *   "GameService/SeatPlayer": [{playerId: string}, Seated],
 *   "GameService/GetCommitment": [{playerId: string, number: Int64, commitment: string}, {receipt?: string}],
 *   "GameService/PlayRound": [Slip, {round: Round, repeated: boolean}],
 *   "GameService/CancelRequest": [{playerId: string, requestId: string}, {round?: Round, receipt?: string}],
 *   "GameService/GetRound": [{roundId: string}, {round: Round}],
 *   "GameService/ListRounds": [Search, {rounds?: Round[], nextPageToken?: string}],
 *   "GameService/GetBalance": [{playerId: string, tableId: string}, {balance?: Int64}],
 *   "PlayerService/GetPlayer": [{playerId: string}, {player: Player, serverTime?: string}],
 *   "PlayerService/ExcludePlayer": [{playerId: string, until: string, reason?: string, actor?: string}, Changed],
 *   "PlayerService/SetLossLimit": [
 *     {playerId: string, period: string, amount?: Int64, currency: string, actor?: string}, Changed,
 *   ],
 *   "SupportService/ListEvents": [StatementPage, {events?: PlayerEvent[], nextPageToken?: string}],
 *   "AuditService/ListKeys": [{}, {keys?: {verifierKey: string}[]}],
 *   "AuditService/GetProof": [
 *     {roundId: string, witnessed?: {policy: string, earliest: boolean}}, {receipt: string, proof: string},
 *   ],
 *   "RehearsalService/FindClientSeed": [
 *     {playerId: string, tableId: string, outcome: string}, {clientSeed: string, commitment: string},
 *   ],
 * }} Calls Each call's request and response.
 */

/**
 * "REASON_THREE_FACES" is "three_faces".
 * @param {string} name
 */
export function enumValue(name) {
  return name.slice(name.indexOf("_") + 1).toLowerCase();
}

/** @param {string} name A Winner. */
export function readSpot(name) {
  return /** @type {Spot} */ (enumValue(name));
}

/** @param {Bet} bet */
export function spotOf({ spot = "", spotId }) {
  return spotId || enumValue(spot);
}

/**
 * @param {Round} round
 * @returns {import("../game/rules.js").Outcome}
 */
export function readOutcome(round) {
  const reason = /** @type {import("../game/rules.js").Reason} */ (enumValue(round.reason));
  return { player: round.playerHand, banker: round.bankerHand, winner: readSpot(round.winner), reason };
}

/**
 * @param {Round} round
 * @returns {import("../game/terms.js").Payout[]}
 */
export function readPayouts(round) {
  return (round.payouts ?? []).map((payout) => ({
    spot: spotOf(payout),
    stake: BigInt(payout.stake),
    line: payout.line || null,
    result: /** @type {import("../game/terms.js").Result} */ (enumValue(payout.result)),
    commission: BigInt(payout.commission),
    returned: BigInt(payout.returned),
  }));
}
