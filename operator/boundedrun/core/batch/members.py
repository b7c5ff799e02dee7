"""The few facts that a batch keeps of each item's run. There may be 10,000, so no whole run is kept."""

import hashlib
import re
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.batch import ITEM
from boundedrun.api.fields import GROUP, Json
from boundedrun.api.ledger import Ledger
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run_spec import Budget
from boundedrun.api.units import clip
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import UNLIMITED, Amount

HELD = f"{GROUP}/held"
"""On a run that its batch has stopped, and will resume."""
RESUMES = f"{GROUP}/batch-resumes"
"""The batch's `spec.resumes` when it last gave the run a turn."""
REVISION = f"{GROUP}/batch-revision"
"""A hash of the spec that the batch had for it at that time."""

CEILINGS: dict[str, str] = {
    Exhaustion.TOKENS: "tokens",
    Exhaustion.COST: "costUSD",
    Exhaustion.CALLS: "calls",
    Exhaustion.WALL_TIME: "wallTime",
    Exhaustion.ATTEMPTS: "attempts",
}
"""The field of a budget that each of these reasons names."""

Limits = dict[str, int]
"""By their fields in a budget, with money in 10^-12 dollars and time in milliseconds."""


def limits_of(budget: Budget) -> Limits:
    return {
        "tokens": budget.tokens,
        "costUSD": units.to_pico(budget.cost_usd),
        "calls": UNLIMITED if budget.calls is None else budget.calls,
        "wallTime": round(budget.wall_time * 1000),
        "attempts": budget.attempts,
    }


def amount_of(limits: Limits) -> Amount:
    return Amount(limits["tokens"], limits["costUSD"], limits["calls"])


class Failure(NamedTuple):
    reason: str
    message: str
    likeness: str
    """Equal for failures that probably have one cause."""


class Member(NamedTuple):
    item: str
    run: str
    uid: str
    version: int
    is_active: bool
    """Whether it or a child of it runs, or it will as soon as it may."""
    is_queued: bool
    """Whether it has asked the batch for its budget, and been told to wait."""
    held_up_by: str
    """Why its ladder cannot serve it, or its extension is refused, if that is what it waits for."""
    has_succeeded: bool
    is_suspended: bool
    is_held: bool
    failure: Failure | None
    limits: Limits
    spent: Amount
    unconfirmed_pico: int
    own_resumes: int
    batch_resumes: str
    revision: str

    def raised_by(self, each: Limits) -> Limits:
        """The ceilings in which `each` is higher than its own."""
        return {field: limit for field, limit in each.items() if self.limits[field] < limit != UNLIMITED}

    def next_limits(self, each: Limits) -> Limits:
        """The ceilings that change at its next turn. They fall only if it could never book its own."""
        was_refused = self.failure is not None and self.failure.reason == Exhaustion.QUOTA
        return self.raised_by(each) | {
            field: limit
            for field, limit in each.items()
            if limit < self.limits[field] and (was_refused or self.limits[field] == UNLIMITED)
        }

    def can_go_on(self, each: Limits, resumes: int) -> bool:
        """Whether it was cut short, and the batch's spec would now let it continue."""
        if self.has_succeeded or (self.is_suspended and not self.is_held):
            return False
        if self.failure is None:
            return self.is_held and self.is_suspended
        if field := CEILINGS.get(self.failure.reason):
            return field in self.raised_by(each)
        return self.batch_resumes != str(resumes)


def place_of(raw: Json) -> tuple[str | None, str | None]:
    """The UID of the batch that a run books from, and its item's name."""
    return raw["spec"].get("parent", {}).get("uid"), raw["metadata"].get("labels", {}).get(ITEM)


def read(raw: Json) -> Member:
    meta, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    annotations, phase, start = meta.get("annotations", {}), status.get("phase"), status.get("start")
    is_current = status.get("observedGeneration", -1) >= meta["generation"]
    spend = Ledger.model_validate(status.get("ledger", {}))
    is_open = (start is not None and "outcome" not in start) or ledger.has_children_under_way(spend)
    awaits_room = phase == "Exhausted" and "overQuota" in status and not spec.get("suspend")
    is_at_rest = is_current and phase in ("Exhausted", "Suspended") and not (is_open or awaits_room)
    ladder_refusal = status.get("message", "") if "waitingSince" in status else ""
    return Member(
        item=meta["labels"].get(ITEM, ""),
        run=meta["name"],
        uid=meta["uid"],
        version=int(meta["resourceVersion"]),
        is_active=not (is_at_rest or phase == "Succeeded"),
        is_queued=is_current and (awaits_room or "queuedSince" in status),
        held_up_by=clip(status["overQuota"] if awaits_room else ladder_refusal, 240),
        has_succeeded=phase == "Succeeded",
        is_suspended=bool(spec.get("suspend")),
        is_held=HELD in annotations,
        failure=_failure(status) if is_current and phase == "Exhausted" and not awaits_room else None,
        limits=limits_of(Budget.model_validate(spec["budget"])),
        spent=ledger.spent(spend),
        unconfirmed_pico=Amount.of(spend.unconfirmed).pico,
        own_resumes=max(spec.get("resumes", 0), status.get("resumes", 0)),
        batch_resumes=annotations.get(RESUMES, ""),
        revision=annotations.get(REVISION, ""),
    )


def _failure(status: Json) -> Failure:
    """A check that is broken says the same of every item. One that finds real faults does not."""
    reason, signs = status["reason"], ""
    if reason == Exhaustion.ATTEMPTS and (history := status.get("history")):
        last = history[-1]
        output = status.get("verify", {}).get("output", "") if last["outcome"] == "VerifyFailed" else ""
        signs = last["message"].partition(":")[0] + re.sub(r"\d+", "", output)
    likeness = hashlib.sha256(f"{reason}/{signs}".encode()).hexdigest()[:16]
    return Failure(reason, clip(status.get("message", ""), 240), likeness)
