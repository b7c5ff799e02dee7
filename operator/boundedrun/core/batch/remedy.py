"""What gets a stopped or exhausted batch going again. The handoff and the command line both print this."""

from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.api.reasons import BatchReason, Exhaustion
from boundedrun.core.batch import totals
from boundedrun.core.batch.members import CEILINGS, Limits, limits_of
from boundedrun.core.budget.spend import MAXIMUMS
from boundedrun.core.handoff.remedy import rounded_up

_MEND_THE_LIST = "mend spec.items, or the ConfigMaps of spec.itemsFrom"
_CHANGE_FIRST: dict[str, str] = {
    BatchReason.FAILING_ALIKE: "find the cause in a failed item's status and logs, and mend spec.run",
    BatchReason.ITEMS_UNREADABLE: _MEND_THE_LIST,
    BatchReason.ITEMS_INVALID: _MEND_THE_LIST,
    BatchReason.ITEMS_CHANGED: "put the list back in its earlier order, or accept that those items run again",
    BatchReason.ITEM_REFUSED: "mend what the API server refused",
    BatchReason.ITEMS_TOO_LARGE: "lower spec.run.budget, or have the quota's maxRun raised",
    BatchReason.ITEMS_SUSPENDED: "resume the items that were stopped by hand",
    Exhaustion.QUOTA: "lower spec.budget.costUSD, or have the namespace's quota raised",
}
_ONLY_DELETED = "take the items whose runs were deleted out of the list, or give them new names"


class Remedy(NamedTuple):
    first: str
    """What a person must change before the edit can help. Empty if the edit is enough."""
    total: Limits
    """The new limits under `spec.budget`."""
    each: Limits
    """The new limits under `spec.run.budget`."""
    resumes: bool
    """Whether `spec.resumes` must rise."""


def find(batch: BoundedBatch) -> Remedy | None:
    status = batch.status
    if status.phase not in ("Exhausted", "Suspended"):
        return None
    first = _CHANGE_FIRST.get(status.reason, "")
    if field := CEILINGS.get(status.reason):
        return Remedy("", {field: min(_total_to_finish(batch, field), MAXIMUMS[field])}, {}, resumes=False)
    if status.reason not in (BatchReason.ITEMS_EXHAUSTED, BatchReason.FAILING_ALIKE):
        return Remedy(first, {}, {}, resumes=status.phase == "Exhausted")
    limits = limits_of(batch.spec.run.budget)
    hit = [CEILINGS[reason] for reason in status.item_reasons if reason in CEILINGS]
    each = {field: min(_raised(field, limits[field]), MAXIMUMS[field]) for field in hit}
    first = first if status.item_reasons else _ONLY_DELETED
    return Remedy(first, {}, each, resumes=len(hit) < len(status.item_reasons))


def spec_patch(batch: BoundedBatch, remedy: Remedy) -> Json:
    """The remedy as a merge patch of `spec`."""
    patch: Json = {"suspend": False} if batch.spec.suspend else {}
    if remedy.total:
        patch["budget"] = written(remedy.total)
    if remedy.each:
        patch["run"] = {"budget": written(remedy.each)}
    if remedy.resumes:
        patch["resumes"] = batch.spec.resumes + 1
    return patch


def written(limits: Limits) -> Json:
    return {field: units.written(field, limit) for field, limit in limits.items()}


def _raised(field: str, limit: int) -> int:
    if field == "attempts":
        return limit + 1
    return 2 * limit or (units.PICO_PER_USD if field == "costUSD" else 1000)


def _total_to_finish(batch: BoundedBatch, field: str) -> int:
    """Enough for the items that are left at the average so far, and for the last one's whole ceiling."""
    counts, each = batch.status.counts, limits_of(batch.spec.run.budget)[field]
    ceiling = next(each for each in totals.ceilings(batch, 0) if each.field == field)
    ended, left = counts.total - counts.queued - counts.running, counts.queued + counts.running
    expected = ceiling.spent * left // ended if ended else ceiling.limit
    return ceiling.limit + rounded_up(max(ceiling.spent - ceiling.limit, 0) + expected + each)
