"""The edits that steer a batch. The verbs and the console both make them."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.fields import GROUP, Json, show_time
from boundedrun.api.reasons import BatchReason, Exhaustion
from boundedrun.api.run import ACKNOWLEDGED, BoundedRun
from boundedrun.cli.client import batches
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.steering import batch_state, derived_ceilings, restart
from boundedrun.core import conditions
from boundedrun.core.batch import item_runs, members, remedy, totals
from boundedrun.core.budget.amount import UNLIMITED
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import MERGE

DERIVED_TOTAL = f"{GROUP}/derived-total"
"""As `derived_ceilings.ANNOTATION` is for a batch's items, this one is for its total."""
_OPERATOR_SECONDS, _POLL_SECONDS = 15, 0.1


class Edit(NamedTuple):
    before: BoundedBatch
    after: BoundedBatch
    """As the operator has left it, unless that is not running."""
    message: str


def extend(cluster: Cluster, name: str, amounts: Mapping[str, int], items: bool = False) -> Edit:
    """Adds to the total. With `items`, adds to each item's ceiling instead."""
    before, after = _edit(
        cluster, name, lambda batch: (_raise_each if items else _raise_total)(batch, amounts)
    )
    return Edit(before, after, f"{name} extended: {_changes(before, after)}")


def resume(
    cluster: Cluster,
    name: str,
    amounts: Mapping[str, int],
    aliases: Mapping[str, str] | None = None,
    items: bool = False,
) -> Edit:
    def change(batch: BoundedBatch) -> Json:
        found, status = remedy.find(batch), batch.status
        needs_budget = found and (found.total or found.each) and not found.resumes
        if needs_budget and not (amounts or batch.spec.suspend or status.reason == BatchReason.FAILING_ALIKE):
            raise Failure(" ".join([f"{status.message}.", *batch_state.advice(batch, cluster)]))
        if unknown := set((aliases or {}).values()) - set(batch.spec.run.roles):
            raise Misuse(f"--alias: the items of {name} have no role {min(unknown)!r}.")
        patch = (_raise_each if items else _raise_total)(batch, amounts)
        patch["spec"]["suspend"] = False
        if not batch.spec.suspend or status.phase == "Exhausted":
            patch["spec"]["resumes"] = batch.spec.resumes + 1
        if aliases:
            patch["spec"].setdefault("run", {})["aliases"] = dict(aliases)
        return patch

    if (batch := batches.get(cluster, name)).status.counts.suspended and not batch.spec.suspend:
        _hand_back_stopped_items(cluster, batch)
    before, after = _edit(cluster, name, change)
    raised = _changes(before, after)
    return Edit(before, after, f"{name} resumed{raised and f': {raised}'}")


def stop(cluster: Cluster, name: str) -> str:
    def change(batch: BoundedBatch) -> Json:
        _refuse_if_succeeded(batch)
        return {"spec": {"suspend": True}}

    _, batch = batches.edit(cluster, name, change)
    if not (running := batch.status.counts.running):
        return f"{name} stopped"
    grace = units.show_duration(batch.spec.run.grace_period)
    return f"{name} starts no more items, and stops {running:,} at their next checkpoints, or in {grace}"


def acknowledge(cluster: Cluster, name: str) -> str:
    def change(batch: BoundedBatch) -> Json:
        if batch.status.phase != "Exhausted":  # It would silence an alert that nobody has seen yet.
            raise Failure(f"{name} is {batch.status.phase}. Only an exhausted batch has an alert to clear.")
        return {"metadata": {"annotations": {ACKNOWLEDGED: show_time(time.time())}}}

    batches.edit(cluster, name, change)
    return f"{name} acknowledged"


def seen_by_the_operator(cluster: Cluster, edited: BoundedBatch) -> BoundedBatch:
    """It polls, since the right to get and patch a batch is enough to steer it."""
    batch, deadline = edited, time.monotonic() + _OPERATOR_SECONDS
    while batch.status.observed_generation < edited.metadata.generation and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        batch = batches.get(cluster, edited.metadata.name)
    return batch


def restore_local_ladder(cluster: Cluster, batch: BoundedBatch) -> None:
    if cluster.local:
        from boundedrun.cli.local import ladders

        ladders.restore(cluster, _as_a_run(batch))


def _edit(
    cluster: Cluster, name: str, change: Callable[[BoundedBatch], Json]
) -> tuple[BoundedBatch, BoundedBatch]:
    if cluster.local:
        change(batch := batches.get(cluster, name))  # A fault in the request is told before one in the keys.
        restore_local_ladder(cluster, batch)
    before, edited = batches.edit(cluster, name, change)
    after = seen_by_the_operator(cluster, edited)
    admitted = conditions.find(after.status.conditions, "Admitted")
    is_refused = after.status.phase == "Running" or after.status.reason == Exhaustion.QUOTA
    has_risen = edited.spec.budget.cost_usd > before.spec.budget.cost_usd
    if has_risen and after.is_current and is_refused and admitted and admitted.status == "False":
        batches.edit(cluster, name, lambda current: _taken_back(current, before, edited))
        raise Failure(f"{name} was not extended: {admitted.message}. Ask for less, or have the quota raised.")
    return before, after


def _taken_back(current: BoundedBatch, before: BoundedBatch, after: BoundedBatch) -> Json:
    """Undoes the extension by subtraction, so that someone else's later extension is kept."""
    old, new, now = map(totals.limits, (before, after, current))
    risen = (field for field in old if new[field] != old[field])
    lowered = {
        field: max(now[field] - new[field] + old[field], min(old[field], now[field])) for field in risen
    }
    return {
        "metadata": {"annotations": {DERIVED_TOTAL: before.metadata.annotations.get(DERIVED_TOTAL)}},
        "spec": {"budget": remedy.written(lowered), "suspend": before.spec.suspend},
    }


def _raise_total(batch: BoundedBatch, amounts: Mapping[str, int]) -> Json:
    _refuse_if_succeeded(batch)
    limits = totals.limits(batch)
    if "attempts" in amounts:
        raise Misuse("Attempts are counted for each item, and have no total. Add --items.")
    if "calls" in amounts and limits["calls"] == UNLIMITED:
        raise Failure(f"{batch.metadata.name} has no total of calls to add to. Leave out --calls.")
    raised = {field: limits[field] + more for field, more in amounts.items()}
    if "costUSD" not in raised:
        return {"spec": {"budget": remedy.written(raised)}}
    untouched = {field: limit for field, limit in limits.items() if field not in amounts}
    derived = derived_ceilings.following(batch, untouched, raised["costUSD"], DERIVED_TOTAL)
    annotations = {DERIVED_TOTAL: derived_ceilings.record(derived)}
    return {"metadata": {"annotations": annotations}, "spec": {"budget": remedy.written(raised | derived)}}


def _raise_each(batch: BoundedBatch, amounts: Mapping[str, int]) -> Json:
    _refuse_if_succeeded(batch)
    patch = restart.raise_budget(_as_a_run(batch), amounts)
    return patch | {"spec": {"run": patch["spec"]}}


def _as_a_run(batch: BoundedBatch) -> BoundedRun:
    """A batch carries the annotations that its items get."""
    return BoundedRun(metadata=batch.metadata, spec=batch.spec.run)


def _changes(before: BoundedBatch, after: BoundedBatch) -> str:
    pairs = zip(totals.ceilings(before, 0), totals.ceilings(after, 0), strict=True)
    total = [f"{a.field} {a.show(a.limit)} → {b.show(b.limit)}" for a, b in pairs if a.limit != b.limit]
    each = restart.changes(_as_a_run(before), _as_a_run(after))
    return ", ".join([*total, *([f"for each item, {each}"] if each else [])])


def _hand_back_stopped_items(cluster: Cluster, batch: BoundedBatch) -> None:
    """They are marked as the batch's to resume, so that each waits for its turn."""
    for member in map(members.read, batches.item_runs(cluster, batch)):
        if member.is_suspended and not (member.is_held or member.has_succeeded):
            with ignoring(404):
                cluster.write("PATCH", cluster.runs(member.run), item_runs.hold(), MERGE)


def _refuse_if_succeeded(batch: BoundedBatch) -> None:
    if batch.status.phase == "Succeeded" and batch.is_current:
        name = batch.metadata.name
        raise Failure(f"{name} has succeeded. `boundedrun batch {name} --add -f FILE` gives it more items.")
