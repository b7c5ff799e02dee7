"""Lets a verb that takes a run's name take a batch's too."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import click

from boundedrun.cli.client.cluster import KIND_GIVEN, Cluster
from boundedrun.cli.client.runs import IsABatch

Verb = Callable[..., None]
_BATCH_KINDS = ("batch", "batches", "bb", "bbatch", "boundedbatch", "boundedbatches")

items_option = click.option(
    "--items", is_flag=True, help="For a batch: add to each item's ceiling, which resumes the exhausted ones."
)


def names_a_batch(kind: str) -> bool:
    """`kind` is what was typed before a slash."""
    return kind.partition(".")[0].lower() in _BATCH_KINDS


def or_batch(verb: Verb) -> Verb:
    """For a batch, calls the function of `batches/verbs.py` that has the verb's name.

    A run wins over a batch of the same name, unless `batch/NAME` or `--items` says otherwise.
    """

    @wraps(verb)
    def either(cluster: Cluster, name: str, **given: Any) -> None:
        ctx = click.get_current_context()
        if not (given.get("items") or names_a_batch(ctx.meta.get(KIND_GIVEN, ""))):
            with suppress(IsABatch):
                verb(cluster, name, **{key: value for key, value in given.items() if key != "items"})
                return
        from boundedrun.cli.batches import verbs

        getattr(verbs, str(ctx.command.name))(cluster, name, **given)

    return either
