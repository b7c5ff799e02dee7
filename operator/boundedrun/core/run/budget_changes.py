"""Each budget that a run or a batch has had, and who set it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from boundedrun.api import units
from boundedrun.api.batch import BatchBudget, BoundedBatch
from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import Budget
from boundedrun.api.spending import MAX_BUDGET_CHANGES, BudgetChange, Ceilings

_FIELDS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "cost_usd": ("costUSD", lambda usd: units.show_usd(units.to_pico(usd))),
    "tokens": ("tokens", lambda tokens: str(units.written("tokens", tokens))),
    "wall_seconds": ("wallTime", units.show_duration),
    "attempts": ("attempts", str),
    "calls": ("calls", str),
}
_UNKNOWN = "an unknown client"


class Version(NamedTuple):
    """The budget in one generation of a spec."""

    generation: int
    seen_at: float
    budget: Ceilings
    set_by: dict[str, str]
    """The client that last set each field. Kubernetes keeps no more of it than its field manager."""


def version_of(raw: Json, kind: type[Budget | BatchBudget], now: float) -> Version:
    budget, meta = kind.model_validate(raw["spec"]["budget"]), raw["metadata"]
    entries = sorted(meta.get("managedFields") or [], key=lambda entry: entry.get("time") or "")
    set_by = {
        field.removeprefix("f:"): entry.get("manager") or _UNKNOWN
        for entry in entries
        for field in entry.get("fieldsV1", {}).get("f:spec", {}).get("f:budget", {})
    }
    return Version(meta["generation"], now, _ceilings(budget), set_by)


def is_behind(batch: BoundedBatch) -> bool:
    changes = batch.status.budget_changes
    return batch.status.phase != "Succeeded" and not (
        changes and changes[-1].budget == _ceilings(batch.spec.budget)
    )


def note(run: BoundedRun | BoundedBatch, versions: Iterable[Version]) -> None:
    """Adds the versions that status does not have yet, and in which the budget changed."""
    if run.status.phase == "Succeeded":
        return
    for version in versions:
        changes = run.status.budget_changes or []
        last = changes[-1] if changes else None
        if last is None or (version.generation > last.generation and version.budget != last.budget):
            change = _change(version, last, run.metadata.creation_timestamp)
            run.status.budget_changes = [*changes, change][-MAX_BUDGET_CHANGES:]


def _ceilings(budget: Budget | BatchBudget) -> Ceilings:
    limits = budget.model_dump(include={"tokens", "cost_usd", "attempts", "calls"})
    return Ceilings(**limits, wall_seconds=budget.wall_time)


def _change(version: Version, last: BudgetChange | None, created_at: float) -> BudgetChange:
    phrases, authors = [], []
    for name, (field, show) in _FIELDS.items():
        old, new = last and getattr(last.budget, name), getattr(version.budget, name)
        if new != old:
            before, after = ("none" if each is None else show(each) for each in (old, new))
            phrases.append(f"{field} from {before} to {after}" if last else f"{field} {after}")
            authors.append(version.set_by.get(field, _UNKNOWN))
    # An Event is told from another by its time, so no two changes may have the same.
    at = max(version.seen_at, last.at + 0.002) if last else version.seen_at
    return BudgetChange(
        at=created_at if version.generation == 1 else at,
        generation=version.generation,
        by=" and ".join(dict.fromkeys(authors)),
        budget=version.budget,
        message=", ".join(phrases),
    )
