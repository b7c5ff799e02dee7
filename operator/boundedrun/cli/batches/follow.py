"""Follows a batch: a line on stdout as each item ends, and live bars on a terminal."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import click
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.reasons import Activity
from boundedrun.api.units import clip
from boundedrun.cli.batches import results
from boundedrun.cli.client.batches import BatchWatch
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Exit, Failure
from boundedrun.cli.steering import batch_edits, batch_state
from boundedrun.cli.steering.follow import on_first_ctrl_c
from boundedrun.cli.steering.run_state import EXIT_CODES
from boundedrun.cli.views import live, parts
from boundedrun.cli.views.batch import panel
from boundedrun.cli.views.output import PHASE_COLOURS, note
from boundedrun.kube.errors import ignoring

_PATIENCE_SECONDS = 10


def follow_to_the_end(cluster: Cluster, watch: BatchWatch) -> None:
    """Exits with the code of how the batch ended."""
    name, interrupted = watch.batch.metadata.name, threading.Event()
    try:
        with (
            live.panel(lambda width: panel(watch.batch, time.time(), width)) as (above, say),
            ExitStack() as stack,
        ):
            if cluster.local:
                stack.enter_context(on_first_ctrl_c(partial(_stop, cluster, name, say, interrupted)))
            _until_at_rest(cluster, watch, above.print if above else lambda line: click.echo(line.plain), say)
    except KeyboardInterrupt:
        if not cluster.local:
            note(f"{name} goes on in the cluster. To stop it:  {cluster.command('stop', name)}")
        raise
    batch = watch.batch
    parts.show(panel(batch, time.time(), parts.console(stderr=True).width), stderr=True)
    note(batch.status.message)
    for line in [f"Results:  {cluster.command('results', name)}", *batch_state.advice(batch, cluster)]:
        note(line)
    raise click.exceptions.Exit(Exit.INTERRUPTED if interrupted.is_set() else EXIT_CODES[batch.status.phase])


def _until_at_rest(
    cluster: Cluster, watch: BatchWatch, write: Callable[[Text], None], say: Callable[[str], None]
) -> None:
    said, changed_at, shown = "", time.monotonic(), None
    while True:
        batch = watch.batch
        while watch.released:
            with ignoring(404):  # It may have been deleted as soon as it succeeded.
                write(_line(results.of_run(cluster.get(cluster.runs(watch.released.popleft())))))
        if batch_state.is_at_rest(batch):
            return
        if batch is not shown:
            shown, changed_at = batch, time.monotonic()
        news = _news(cluster, batch, is_late=time.monotonic() - changed_at > _PATIENCE_SECONDS)
        if news and news != said:
            say(said := news)
        watch.wait(1)


def _line(result: results.Result) -> Text:
    cost = units.show_usd(units.to_pico(result["costUSD"]))
    outcome = parts.text(result["outcome"], PHASE_COLOURS.get(result["outcome"], ""))
    detail = result["message"] if result["outcome"] == "Exhausted" else result["result"] or ""
    cells = [outcome, parts.text(result["item"], "bold"), Text(cost), parts.text(clip(detail, 160), "dim")]
    return Text("  ").join(filter(None, cells))


def _news(cluster: Cluster, batch: BoundedBatch, *, is_late: bool) -> str:
    status = batch.status
    if not batch.is_current:
        return "The operator has not seen the batch's spec yet. Check that it is running." if is_late else ""
    if status.phase in ("Pending", "Running") and status.reason not in (Activity.RUNNING, Activity.STOPPING):
        return f"Waiting ({status.reason}): {status.message}"
    if is_late and status.reason == Activity.RUNNING and not status.counts.running:
        return f"No item is running: {status.message}."
    return ""


def _stop(cluster: Cluster, name: str, say: Callable[[str], None], interrupted: threading.Event) -> None:
    interrupted.set()
    try:
        say(f"{batch_edits.stop(cluster, name)}. Press Ctrl-C again not to wait.")
    except Failure as error:
        say(error.message)
