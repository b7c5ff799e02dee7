"""What a batch's state means for a person: whether it is over, and what to type next."""

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.reasons import BatchReason
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.options.amounts import FLAGS
from boundedrun.cli.steering.run_state import EXIT_CODES, typed
from boundedrun.cli.views.escape import one_line
from boundedrun.core.batch import members, remedy, totals


def is_at_rest(batch: BoundedBatch) -> bool:
    """Whether no item can spend, and nothing but a person will change its phase."""
    return batch.is_current and batch.status.phase in EXIT_CODES and not batch.status.account.bookings


def advice(batch: BoundedBatch, cluster: Cluster) -> list[str]:
    """The lines that say how to get the batch going again. There are none if nothing holds it."""
    found = remedy.find(batch) if batch.is_current else None
    if found is None:
        return []
    first = (
        [f"First {found.first}."]
        if found.first and batch.status.reason != BatchReason.ITEMS_SUSPENDED
        else []
    )
    return [*map(one_line, [*first, f"To go on:  {next_command(batch, found, cluster)}"])]


def next_command(batch: BoundedBatch, found: remedy.Remedy, cluster: Cluster) -> str:
    limits = members.limits_of(batch.spec.run.budget) if found.each else totals.limits(batch)
    words = ["--items"] if found.each else []
    for field, limit in (found.each or found.total).items():
        words += [FLAGS[field], typed(field, limit - limits[field])]
    verb = "extend" if words and not (found.resumes or batch.spec.suspend) else "resume"
    return cluster.command(verb, batch.metadata.name, *words)
