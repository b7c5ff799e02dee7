"""Reads and edits runs."""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from boundedrun.api.children import ROOT_UID
from boundedrun.api.fields import Json, Model
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.errors import Failure
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import MERGE

T = TypeVar("T", bound=Model)

_EDIT_TRIES = 30


class IsABatch(Failure):
    """There is no run of that name, but there is a batch."""


def fetch(cluster: Cluster, name: str) -> Json:
    try:
        return cluster.get(cluster.runs(name))
    except NotFound:
        if cluster.has(cluster.batches(name)):
            raise IsABatch(f"{name} is a batch. `{cluster.command('list', name)}` has its runs.") from None
        hints = (cluster.similar(url, name) for url in (cluster.runs(), cluster.batches()))
        hint = next(filter(None, hints), " See `boundedrun list -A`.")
        raise Failure(f"No run named {name!r} in the namespace {cluster.namespace}.{hint}") from None


def parse(raw: Json) -> BoundedRun:
    return parse_as(BoundedRun, raw, "run")


def parse_as(model: type[T], raw: Json, noun: str) -> T:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise Failure(
            f"Cannot read {field} of this {noun}. Use the version of boundedrun that the cluster has."
        ) from error


def get(cluster: Cluster, name: str) -> BoundedRun:
    return parse(fetch(cluster, name))


def descendants(cluster: Cluster, run: BoundedRun) -> list[BoundedRun]:
    """All the runs of the tree that this one is in, if it has children and the user may list runs."""
    if run.status.children and run.status.children.asked:
        root = run.metadata.labels.get(ROOT_UID, run.metadata.uid)
        with ignoring(403):
            return [parse(raw) for raw in cluster.items(cluster.runs(), labelSelector=f"{ROOT_UID}={root}")]
    return []


def edit(cluster: Cluster, name: str, change: Callable[[BoundedRun], Json]) -> tuple[BoundedRun, BoundedRun]:
    """Returns the run before and after."""
    return edit_object(cluster, cluster.runs(name), partial(fetch, cluster, name), parse, change)


def edit_object(
    cluster: Cluster,
    url: str,
    read: Callable[[], Json],
    parse: Callable[[Json], T],
    change: Callable[[T], Json],
) -> tuple[T, T]:
    """If another writer got in between, `change` decides again."""
    for tries in range(_EDIT_TRIES):
        raw = read()
        name, before = raw["metadata"]["name"], parse(raw)
        patch = change(before)
        patch.setdefault("metadata", {})["resourceVersion"] = raw["metadata"]["resourceVersion"]
        with ignoring(409):
            is_budget = "budget" in patch.get("spec", {})
            return before, parse(cluster.write("PATCH", url, patch, MERGE, signed=is_budget))
        time.sleep(random.uniform(0, min(0.01 * 2**tries, 0.5)))
    raise Failure(f"{name} changed under each of {_EDIT_TRIES} tries, so nothing was done. Try again.")


def suspend(cluster: Cluster, name: str) -> None:
    edit(cluster, name, lambda _: {"spec": {"suspend": True}})


def refuse_if_succeeded(run: BoundedRun) -> None:
    if run.status.phase == "Succeeded":
        raise Failure(f"{run.metadata.name} has succeeded, which is final. Make a new run.")
