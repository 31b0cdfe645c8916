/** The messages that only the desk reads, as Connect's JSON gives them. The protos say what each field means. */

/**
 * @typedef {import("../client/api/messages.js").Round} Round
 * @typedef {import("../client/api/messages.js").Player & {hasPlayed: boolean}} Player
 * @typedef {import("../client/game/money.js").Money} Money
 * @typedef {{startTime?: string, endTime?: string}} Times
 * @typedef {{pageSize?: number, pageToken?: string}} Paged
 * @typedef {{
 *   step: string, transactionId: string, amount: string, attempts: number, answer?: string, time?: string,
 *   pending: boolean, stuck?: boolean,
 * }} Transaction
 * @typedef {Money & {
 *   playerId: string, requestId?: string, tableId?: string, roundId?: string, transactions: Transaction[],
 *   refusal?: string, because?: string,
 * }} Wager
 * @typedef {{
 *   kind: string, playerId: string, requestId?: string, roundId?: string, wager?: Wager, lost?: boolean,
 *   cancelled?: boolean,
 * }} Match
 * @typedef {Money & {
 *   roundId: string, amount: string, payer: string, paymentId: string, summary: string, transaction?: Transaction,
 *   time: string, actor?: string, reason?: string,
 * }} Refund
 * @typedef {Money & {
 *   kind: string, time: string, receipt?: string, actor?: string, reason?: string, requestId?: string,
 *   roundId?: string, round?: Round, wager?: Wager, refund?: Refund, transferKind?: string, amount?: string,
 *   balance?: string, period?: string, effectiveAt?: string, until?: string,
 * }} Event
 * @typedef {{
 *   rounds: string, staked: string, returned: string, lowReturn: number, highReturn: number, fewRounds: boolean,
 *   spread: {mean: number, variance: number, rise: number, fall: number},
 * }} Figures
 * @typedef {{receipt: string, proof?: string, announcement?: string, announcementProof?: string}} Proof
 *
 * @typedef {Pick<import("../client/api/messages.js").Calls,
 *   "GameService/ListTables" | "GameService/GetRound" | "GameService/CancelRequest"
 *   | "PlayerService/ExcludePlayer" | "PlayerService/SetLossLimit"
 * > & {
 *   "SupportService/GetCaller": [{}, {name: string, role: string}],
 *   "SupportService/Find": [{text: string, playerId?: string}, {matches?: Match[]}],
 *   "SupportService/ListEvents": [
 *     {playerId: string, exclusionsOnly?: boolean} & Times & Paged, {events?: Event[], nextPageToken?: string},
 *   ],
 *   "SupportService/ListWagers": [
 *     {playerId?: string, stuck?: boolean} & Paged,
 *     {wagers?: Wager[], nextPageToken?: string, unfinished: string, stuck: string, frozen: boolean},
 *   ],
 *   "SupportService/RetryWager": [{transactionId: string}, {transactionIds?: string[]}],
 *   "SupportService/RefundRound": [{roundId: string, reason: string}, {repeated: boolean, refund: Refund}],
 *   "SupportService/GetRefund": [{roundId: string}, {refund?: Refund}],
 *   "GameService/ListRounds": [
 *     {playerId?: string, cards?: string[]} & Times & Paged, {rounds?: Round[], nextPageToken?: string},
 *   ],
 *   "PlayerService/GetPlayer": [
 *     {playerId: string, findSimilar?: boolean}, {player: Player, similarPlayerIds?: string[], serverTime: string},
 *   ],
 *   "AuditService/GetProof": [{roundId: string, witnessed: {policy?: string, earliest: boolean}}, Proof],
 *   "AuditService/GetReport": [
 *     {playerId: string} & Times & Paged,
 *     {totals?: Record<string, Figures>, rules?: Record<string, string>, nextPageToken?: string},
 *   ],
 *   "AdminService/SetPlayerStatus": [{playerId: string, status: string, reason: string}, {changed: boolean}],
 *   "AdminService/SetTableStatus": [
 *     {tableId?: string, allPlay?: boolean, status: string, reason: string}, {changed: boolean},
 *   ],
 * }} Calls Each call's request and response.
 */

export {};
