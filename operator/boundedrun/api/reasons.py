"""The reasons in a run's status. They are stored as strings, so a value from another version still opens."""

from enum import StrEnum

NO_CALLS = (
    "no model call reached the gateway, so nothing was metered: the agent may be using a key and an address "
    "of its own, as from a .env file. If it needs no model, set spec.roles to []"
)
"""The warning that the message of a run with `status.noCalls` ends in."""


class Exhaustion(StrEnum):
    """Why a run is `Exhausted`. An `Unserved` reason that persists exhausts a run under its own name too."""

    TOKENS = "TokensExhausted"
    COST = "CostExhausted"
    WALL_TIME = "WallTimeExhausted"
    ATTEMPTS = "AttemptsExhausted"
    CALLS = "CallsExhausted"
    QUOTA = "QuotaExhausted"
    NO_PROGRESS = "NoProgress"
    INBOX_UNDELIVERED = "InboxUndelivered"
    START_FAILED = "StartFailed"


class BatchReason(StrEnum):
    """Why a batch starts no more items, when it is not for one of its ceilings."""

    ITEMS_EXHAUSTED = "ItemsExhausted"
    FAILING_ALIKE = "ItemsFailingAlike"
    ITEMS_UNREADABLE = "ItemsUnreadable"
    ITEMS_INVALID = "ItemsInvalid"
    ITEMS_CHANGED = "ItemsChanged"
    ITEM_REFUSED = "ItemRefused"
    ITEMS_TOO_LARGE = "ItemsTooLarge"
    ITEMS_SUSPENDED = "ItemsSuspended"


class Unserved(StrEnum):
    """Why a call got no answer. All but `REQUESTS_REFUSED` can be the reason of an exhaustion."""

    LADDER_EXHAUSTED = "LadderExhausted"
    NO_INDEPENDENT_GRADER = "NoIndependentGrader"
    BUDGET_HELD = "BudgetHeld"
    GATEWAY_BUSY = "GatewayBusy"
    LEDGER_UNAVAILABLE = "LedgerUnavailable"
    REQUEST_FAILED = "RequestFailed"
    REQUESTS_REFUSED = "RequestsRefused"
    UNKNOWN_ROLE = "UnknownRole"
    UNKNOWN_UPSTREAM = "UnknownUpstream"


class Admission(StrEnum):
    """The reason of a run's `Admitted` condition, and of a run that is `Pending` at the gate."""

    ADMITTED = "Admitted"
    LADDER_NOT_FOUND = "LadderNotFound"
    NAMESPACE_NOT_ALLOWED = "NamespaceNotAllowed"
    ROLE_NOT_FOUND = "RoleNotFound"
    UPSTREAM_NOT_FOUND = "UpstreamNotFound"
    SECRET_NOT_FOUND = "SecretNotFound"
    SECRET_INVALID = "SecretInvalid"
    PRICE_UNKNOWN = "PriceUnknown"
    PROBING = "NotProbed"
    NO_LIVE_RUNG = "NoLiveRung"
    NO_INDEPENDENT_GRADER = "NoIndependentGrader"
    QUOTA_EXCEEDED = "QuotaExceeded"
    RECORD_UNREADABLE = "RecordUnreadable"


class Activity(StrEnum):
    """The reason of a run that is neither exhausted nor waiting at the gate."""

    BACKING_OFF = "BackingOff"
    RESUMING = "Resuming"
    QUEUED = "Queued"
    STARTING = "Starting"
    RUNNING = "Running"
    WAITING_FOR_RUNG = "WaitingForRung"
    WAITING_FOR_BUDGET = "WaitingForBudget"
    STOPPING = "Stopping"
    VERIFYING = "Verifying"
    SUSPENDED = "Suspended"
    COMPLETED = "Completed"
    VERIFIED = "Verified"
