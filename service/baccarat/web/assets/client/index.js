/** The package `baccarat-client`. Only what this file exports is public. */

export { ApiError, OutcomeUnknown, SlipPending } from "./api/errors.js";
export { enumValue } from "./api/messages.js";
export { BadEvidence, Unreadable } from "./evidence/faults.js";
export { verify } from "./evidence/verdict.js";
export { formatAmount, parseAmount } from "./game/money.js";
export { House, connect } from "./house.js";
export { BadRound } from "./play/audit.js";
export { allowed, leftToStake, noticeOf } from "./table/derive.js";
export { ROAD_ROWS, beadPlate, bigRoad } from "./table/roads.js";
export { Seat, takeSeat } from "./table/seat.js";
export { SlipBuilder } from "./table/slip.js";
export { usesWallet } from "./table/state.js";

/**
 * @typedef {import("./house.js").Options} Options
 * @typedef {import("./house.js").Play} Play
 * @typedef {import("./house.js").Pending} Pending
 * @typedef {import("./house.js").StatementEvent} StatementEvent
 * @typedef {import("./play/audit.js").Played} Played
 * @typedef {import("./play/protection.js").Exclusion} Exclusion
 * @typedef {import("./play/protection.js").Limit} Limit
 * @typedef {import("./play/protection.js").Change} Change
 * @typedef {import("./api/messages.js").Player} Player
 * @typedef {import("./api/messages.js").LossLimit} LossLimit
 * @typedef {import("./api/connect.js").Token} Token
 * @typedef {import("./api/storage.js").KeyValueStorage} KeyValueStorage
 * @typedef {import("./api/messages.js").Table} Table
 * @typedef {import("./api/messages.js").OfferedSpot} OfferedSpot
 * @typedef {import("./api/messages.js").Round} Round
 * @typedef {import("./api/messages.js").Seated} Seated
 * @typedef {import("./evidence/ledger.js").Tally} Tally
 * @typedef {import("./evidence/verdict.js").Verdict} Verdict
 * @typedef {import("./evidence/verify.js").Check} Check
 * @typedef {import("./witnesses/policy.js").WitnessOptions} WitnessOptions
 * @typedef {import("./table/roads.js").Bead} Bead
 * @typedef {import("./table/roads.js").RoadCell} RoadCell
 * @typedef {import("./table/seat.js").Seating} Seating
 * @typedef {import("./table/state.js").State} State
 * @typedef {import("./table/state.js").Notice} Notice
 * @typedef {import("./table/state.js").Allowed} Allowed
 * @typedef {import("./table/slip.js").SlipProblem} SlipProblem
 * @typedef {import("./table/slip.js").StakedSpot} StakedSpot
 */
