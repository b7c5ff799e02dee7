"""What `extend` and `resume` share: an edit that adds to a run's budget, or sets it going again."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.reasons import Exhaustion
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Failure
from boundedrun.cli.steering import derived_ceilings, run_state
from boundedrun.cli.views.escape import one_line
from boundedrun.cli.views.output import note
from boundedrun.core.budget import spend
from boundedrun.core.budget.amount import UNLIMITED
from boundedrun.core.handoff import outlook, remedy

_OPERATOR_SECONDS, _POLL_SECONDS = 15, 0.1


class Edited(NamedTuple):
    before: BoundedRun
    after: BoundedRun
    message: str


def edit(cluster: Cluster, name: str, change: Callable[[BoundedRun], Json]) -> tuple[BoundedRun, BoundedRun]:
    run = runs.get(cluster, name)
    if remedy.find(run, time.time()):
        change(run)  # what is wrong with the request comes before any warning, or a fault in the keys
        _prepare_to_go_on(cluster, run)
    before, after = runs.edit(cluster, name, change)
    return before, _confirm(cluster, before, after)


def _prepare_to_go_on(cluster: Cluster, run: BoundedRun) -> None:
    """Comes before the edit, so that a warning is in time and a missing key leaves the budget as it was."""
    needs_a_start = not run_state.is_paused(run)
    if needs_a_start and (warning := outlook.from_zero(run)):
        note(warning)
    if cluster.local:
        from boundedrun.cli.local import ladders
        from boundedrun.cli.options import piped_input

        if needs_a_start:  # The local cluster keeps the keys of a paused run.
            ladders.restore(cluster, run)
        piped_input.end_if_cut_short(run)


def raise_budget(run: BoundedRun, amounts: Mapping[str, int]) -> Json:
    runs.refuse_if_succeeded(run)
    limits = run_state.ceilings_by_field(run)
    if "calls" in amounts and limits["calls"] == UNLIMITED:
        raise Failure(f"{run.metadata.name} has no ceiling on calls to add to. Leave out --calls.")
    raised = {field: limits[field] + more for field, more in amounts.items()}
    if "costUSD" not in raised:
        return {"spec": _budget(raised)}
    untouched = {field: limit for field, limit in limits.items() if field not in amounts}
    derived = derived_ceilings.following(run, untouched, raised["costUSD"])
    moved = {field: limit for field, limit in derived.items() if limit != limits[field]}
    annotations = {derived_ceilings.ANNOTATION: derived_ceilings.record(derived)}
    return {"metadata": {"annotations": annotations}, "spec": _budget(raised | moved)}


def changes(before: BoundedRun, after: BoundedRun) -> str:
    pairs = zip(spend.declared_ceilings(before, 0), spend.declared_ceilings(after, 0), strict=True)
    return ", ".join(
        f"{a.field} {a.show(a.limit)} → {b.show(b.limit)}" for a, b in pairs if a.limit != b.limit
    )


def _confirm(cluster: Cluster, before: BoundedRun, after: BoundedRun) -> BoundedRun:
    """Waits for the operator to put a higher budget to the quota, and takes it back if it is refused."""
    name = after.metadata.name
    old, new = map(run_state.ceilings_by_field, (before, after))
    limited = ("costUSD", "wallTime", *(("tokens", "calls") if after.spec.parent else ()))
    if all(new[field] <= old[field] for field in limited):
        return after
    run, deadline = after, time.monotonic() + _OPERATOR_SECONDS
    while run.status.observed_generation < after.metadata.generation:
        if time.monotonic() > deadline:
            note("The operator has not admitted the new budget yet. Check that it is running.")
            return after
        time.sleep(_POLL_SECONDS)  # Not a watch: the right to get and patch a run is enough to extend it.
        run = runs.get(cluster, name)
    if run.status.queued_since:
        note(f"{name} is queued: {one_line(run.status.message)}.")
    elif refusal := _refusal(run, before):
        runs.edit(cluster, name, lambda current: _taken_back(current, before, after))
        raise Failure(f"{name} was not extended: {refusal}. Ask for less, or {_more_room(run)}.")
    return after


def _more_room(run: BoundedRun) -> str:
    return f"extend {run.spec.parent.name} first" if run.spec.parent else "have the quota raised"


def _refusal(run: BoundedRun, before: BoundedRun) -> str | None:
    """A run that is stopped asks nothing of the quota yet, but its status says how much it could have."""
    if _never_fits(run, before):
        return run.status.message
    if run.status.over_quota or run.spec.budget.cost_usd <= before.spec.budget.cost_usd:
        return run.status.over_quota
    room, cost = run.status.quota_room, units.to_pico(run.spec.budget.cost_usd)
    if room is None or cost <= room:
        return None
    account = run.spec.parent.name if run.spec.parent else "the quota"
    asked, most = units.show_usd(cost), units.show_usd(room)
    return f"budget.costUSD of {asked} does not fit {account}, which has room for {most}"


def _never_fits(run: BoundedRun, before: BoundedRun) -> bool:
    """Whether the extension has made a waiting run fail."""
    return run.status.reason == Exhaustion.QUOTA and not before.status.exhaustion


def _taken_back(current: BoundedRun, before: BoundedRun, after: BoundedRun) -> Json:
    """Undoes the extension by subtraction, so that someone else's later extension is kept."""
    old, new, now = map(run_state.ceilings_by_field, (before, after, current))
    lowered = {
        field: max(now[field] - (new[field] - old[field]), min(old[field], now[field]))
        for field in old
        if new[field] != old[field]
    }
    annotations = {derived_ceilings.ANNOTATION: before.metadata.annotations.get(derived_ceilings.ANNOTATION)}
    spec = _budget(lowered) | ({"suspend": True} if before.spec.suspend else {})
    if _never_fits(current, before):
        spec["resumes"] = current.spec.resumes + 1
    return {"metadata": {"annotations": annotations}, "spec": spec}


def _budget(limits: Mapping[str, int]) -> Json:
    budget = {field: units.written(field, limit) for field, limit in limits.items()}
    return {"budget": budget} if budget else {}
