"""Every way a call can be turned down. proto/baccarat/v1/errors.proto describes them for callers."""

# ruff: noqa: PIE796
from enum import Enum


class Cause(Enum):
    """Why a call was refused. The name is the `ErrorInfo.reason` on the wire, and `code` names the gRPC status."""

    code: str

    def __new__(cls, code: str) -> "Cause":
        # Causes share codes, so each one's value is its place in this list.
        cause = object.__new__(cls)
        cause._value_, cause.code = len(cls.__members__) + 1, code
        return cause

    CREDENTIAL_MISSING = "UNAUTHENTICATED"
    CREDENTIAL_INVALID = "UNAUTHENTICATED"
    TOKEN_EXPIRED = "UNAUTHENTICATED"
    NOT_ALLOWED = "PERMISSION_DENIED"
    SITE_NOT_ALLOWED = "PERMISSION_DENIED"

    MESSAGE_MALFORMED = "INVALID_ARGUMENT"
    ID_INVALID = "INVALID_ARGUMENT"
    CLIENT_SEED_INVALID = "INVALID_ARGUMENT"
    COMMITMENT_INVALID = "INVALID_ARGUMENT"
    SLIP_EMPTY = "INVALID_ARGUMENT"
    SPOT_UNKNOWN = "INVALID_ARGUMENT"
    SPOT_REPEATED = "INVALID_ARGUMENT"
    STAKE_NOT_POSITIVE = "INVALID_ARGUMENT"
    PAGE_TOKEN_INVALID = "INVALID_ARGUMENT"
    FIELD_INVALID = "INVALID_ARGUMENT"

    OVERLOADED = "RESOURCE_EXHAUSTED"
    REQUEST_ID_REUSED = "ALREADY_EXISTS"
    TABLE_NOT_FOUND = "NOT_FOUND"
    ROUND_NOT_FOUND = "NOT_FOUND"

    STAKE_BELOW_MINIMUM = "INVALID_ARGUMENT"
    STAKE_ABOVE_MAXIMUM = "INVALID_ARGUMENT"
    STAKE_OFF_STEP = "INVALID_ARGUMENT"

    REQUEST_CANCELLED = "FAILED_PRECONDITION"
    ROUND_LOST = "FAILED_PRECONDITION"
    TABLE_CLOSED = "FAILED_PRECONDITION"
    PLAYER_SUSPENDED = "FAILED_PRECONDITION"
    TOO_SOON = "FAILED_PRECONDITION"
    RULES_STALE = "FAILED_PRECONDITION"
    COMMITMENT_STALE = "FAILED_PRECONDITION"
    CREDITS_TOO_FEW = "FAILED_PRECONDITION"
    BALANCE_TOO_HIGH = "FAILED_PRECONDITION"

    SEARCH_TOO_BROAD = "FAILED_PRECONDITION"
    LOG_TOO_SHORT = "OUT_OF_RANGE"
    LOG_REWOUND = "FAILED_PRECONDITION"

    OUTCOME_UNKNOWN = "UNAVAILABLE"
    SEED_KEY_MISSING = "UNAVAILABLE"
    NOT_SEALED_YET = "UNAVAILABLE"
    LOG_HALTED = "UNAVAILABLE"
    SHUTTING_DOWN = "UNAVAILABLE"
    RECORD_DAMAGED = "DATA_LOSS"
    INTERNAL_ERROR = "INTERNAL"

    # New causes go last, so that the others keep their values.
    PLAYER_EXCLUDED = "FAILED_PRECONDITION"
    LOSS_LIMIT_REACHED = "FAILED_PRECONDITION"
    WAGER_OPEN = "FAILED_PRECONDITION"
    WALLET_UNAVAILABLE = "FAILED_PRECONDITION"
    WALLET_REFUSED = "FAILED_PRECONDITION"
    WALLET_FAILED = "FAILED_PRECONDITION"
    WAGER_CANCELLED = "FAILED_PRECONDITION"
    RECORD_TOO_LONG = "OUT_OF_RANGE"
    NOT_REFUNDABLE = "FAILED_PRECONDITION"


class Refusal(Exception):
    """A call that was turned down. It speaks for that attempt only.

    `field` names the request field at fault, if one is. `details` are facts for programs.
    """

    def __init__(self, cause: Cause, message: str, field: str | None = None, **details: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.field = field
        self.details = details
