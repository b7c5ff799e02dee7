"""What each verb that takes a run does when it is given a batch. `or_batch` finds them by name."""

import time

import click
from rich.live import Live

from boundedrun.api.fields import Json
from boundedrun.cli.batches.follow import follow_to_the_end
from boundedrun.cli.client import batches
from boundedrun.cli.client.batches import BatchWatch
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.steering import batch_edits, batch_state, waiting
from boundedrun.cli.steering.batch_edits import Edit
from boundedrun.cli.steering.run_state import EXIT_CODES
from boundedrun.cli.views import parts
from boundedrun.cli.views.batch import view
from boundedrun.cli.views.escape import escape, one_line
from boundedrun.cli.views.output import emit, note
from boundedrun.core.batch import handoff as handoffs
from boundedrun.core.batch import remedy
from boundedrun.core.batch.roster import Roster


def status(cluster: Cluster, name: str, watch: bool, output: str | None) -> None:
    if not watch:
        _print(batches.fetch(cluster, name), cluster, output)
        return
    followed, console, shown = BatchWatch(cluster, name), parts.console(), None
    if console.is_terminal and not output:
        with Live(console=console, auto_refresh=False, transient=True) as live:
            while not batch_state.is_at_rest(followed.batch):
                live.update(view(followed.batch, time.time(), console.width), refresh=True)
                followed.wait(1)
    while True:
        if (raw := followed.raw) != shown:
            if shown and output != "json":
                click.echo("---")
            _print(shown := raw, cluster, output)
            if batch_state.is_at_rest(batches.parse(raw)):
                return
        followed.wait()


def _print(raw: Json, cluster: Cluster, output: str | None) -> None:
    if output:
        emit(raw, output)
        return
    batch = batches.parse(raw)
    parts.show(view(batch, time.time(), parts.console().width))
    if lines := batch_state.advice(batch, cluster):
        click.echo("\n".join(["", *lines]))


def wait(cluster: Cluster, name: str, timeout: float | None, output: str | None) -> None:
    watch = BatchWatch(cluster, name)
    batch = waiting.until(batch_state.is_at_rest, lambda: watch.batch, watch, cluster, timeout)
    if output:
        emit(watch.raw, output)
    else:
        click.echo(one_line(f"{name} {batch.status.phase} ({batch.status.reason}): {batch.status.message}"))
    for line in batch_state.advice(batch, cluster):
        note(line)
    raise click.exceptions.Exit(EXIT_CODES[batch.status.phase])


def extend(cluster: Cluster, name: str, amounts: dict[str, int], items: bool, follow: bool) -> None:
    if not any(amounts.values()):
        raise click.UsageError("Say how much to add, with --cost, --tokens, --time, --attempts or --calls.")
    carry_on(cluster, batch_edits.extend(cluster, name, amounts, items), follow)


def resume(
    cluster: Cluster, name: str, aliases: dict[str, str], amounts: dict[str, int], items: bool, follow: bool
) -> None:
    carry_on(cluster, batch_edits.resume(cluster, name, amounts, aliases, items), follow)


def carry_on(cluster: Cluster, edit: Edit, follow: bool) -> None:
    """A local batch goes on only while a command follows it, so this one does unless another already is."""
    batch, name = edit.after, edit.after.metadata.name
    click.echo(edit.message, err=follow or cluster.local)
    if follow or (cluster.local and edit.before.status.phase in EXIT_CODES):
        follow_to_the_end(cluster, BatchWatch(cluster, name))
    elif not batch.is_current:
        note("The operator has not seen the change yet. Check that it is running.")
    elif lines := batch_state.advice(batch, cluster):
        for line in [f"{name} is still {batch.status.phase.lower()}: {batch.status.message}.", *lines]:
            note(line)


def stop(cluster: Cluster, name: str) -> None:
    click.echo(batch_edits.stop(cluster, name))


def ack(cluster: Cluster, name: str) -> None:
    click.echo(batch_edits.acknowledge(cluster, name))


def handoff(cluster: Cluster, name: str, output: str | None) -> None:
    batch = batches.get(cluster, name)
    record = batch.status.handoff or handoffs.build(batch, Roster(), time.time())
    if cluster.local or cluster.context or cluster.kubeconfig:  # A plain kubectl would reach another cluster.
        found = remedy.find(batch)
        first = f"# First: {found.first}\n" if found and found.first else ""
        command = (
            batch_state.next_command(batch, found, cluster) if found else cluster.command("status", name)
        )
        record.next = first + command
    if output:
        emit(record.to_json(), output)
    else:
        click.echo(escape(handoffs.as_markdown(batch, record)), nl=False)
