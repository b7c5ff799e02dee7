"""Lets a verb that takes a run's name take a batch's too."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from boundedrun.cli.client.cluster import KIND_GIVEN, Cluster
from boundedrun.cli.errors import Misuse
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import METADATA_ONLY

Verb = Callable[..., None]
_BATCH_KINDS = ("batch", "batches", "bb", "bbatch", "boundedbatch", "boundedbatches")

items_option = click.option(
    "--items", is_flag=True, help="For a batch: add to each item's ceiling, which resumes the exhausted ones."
)


def exists(cluster: Cluster, url: str) -> bool:
    with ignoring(403, 404):  # Someone who may not read batches can still use runs.
        return bool(cluster.get(url, METADATA_ONLY))
    return False


def is_batch(cluster: Cluster, name: str, kind: str = "") -> bool:
    """`kind` is what was typed before a slash. Without one, a run wins over a batch of the same name."""
    if kind:
        return kind.partition(".")[0].lower() in _BATCH_KINDS
    return exists(cluster, cluster.batches(name)) and not exists(cluster, cluster.runs(name))


def or_batch(verb: Verb) -> Verb:
    """For a batch, calls the function of `batches/verbs.py` that has the verb's name."""

    @wraps(verb)
    def either(cluster: Cluster, name: str, **given: Any) -> None:
        ctx = click.get_current_context()
        if not is_batch(cluster, name, ctx.meta.get(KIND_GIVEN, "")):
            if given.pop("items", False):
                raise Misuse(f"--items is for a batch, and there is none called {name!r}.")
            verb(cluster, name, **given)
            return
        from boundedrun.cli.batches import verbs

        getattr(verbs, str(ctx.command.name))(cluster, name, **given)

    return either
