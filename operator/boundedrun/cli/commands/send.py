"""`boundedrun send`: new work for an agent, without a restart."""

import secrets
from functools import partial

import click

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.api.run_spec import MAX_INBOX
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.errors import Failure
from boundedrun.cli.files.text import read_text
from boundedrun.core.handoff import inbox
from boundedrun.core.run import checkpoints


@click.command("send")
@run_argument
@click.argument("words", metavar="TEXT...", nargs=-1, required=True)
@cluster_options
def command(cluster: Cluster, name: str, words: tuple[str, ...]) -> None:
    """Put TEXT in a run's inbox; - reads it from standard input.

    The agent gets it with the answer to each checkpoint, until it acknowledges it. If the agent saves no
    checkpoints, its model gets it with the next call.
    """
    text = (read_text("-").replace("\r\n", "\n") if words == ("-",) else " ".join(words)).strip()
    if not text:
        raise click.UsageError("TEXT is empty.")
    click.echo(send(cluster, name, text))


def send(cluster: Cluster, name: str, text: str) -> str:
    # Random, because a counter would come round to the id of an item that was pruned.
    item = {"id": f"msg-{secrets.token_hex(5)}", "text": text}
    try:
        runs.edit(cluster, name, partial(_with_item, item, prune=False))
    except ApiFailure as error:
        if error.status != 422:
            raise
        # The API server also limits the inbox's total size, and finished items may be what fills it.
        runs.edit(cluster, name, partial(_with_item, item, prune=True))
    return f"{item['id']} sent to {name}"


def _with_item(item: Json, run: BoundedRun, *, prune: bool) -> Json:
    runs.refuse_if_succeeded(run)
    kept = checkpoints.open_items(run) if prune or len(run.spec.inbox) >= MAX_INBOX else run.spec.inbox
    if run.status.start and (prune or len(kept) >= MAX_INBOX):  # A model acknowledges nothing.
        heard = inbox.heard(run, run.status.start)
        kept = [each for each in kept if each.id not in heard]
    if len(kept) >= MAX_INBOX:
        raise Failure(
            f"The inbox is full of {MAX_INBOX} unfinished items. Send again once the agent has done some."
        )
    return {"spec": {"inbox": [*(each.to_json() for each in kept), item]}}
