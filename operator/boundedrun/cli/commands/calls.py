"""`boundedrun calls`: each call and refusal of a run, even a deleted one."""

import click

from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.client.history import History, every_page
from boundedrun.cli.options import recorded
from boundedrun.cli.views import history as views
from boundedrun.cli.views.output import emit, note, output_option

_PAGE = 10_000
_COLUMNS = (
    *("start", "at", "role", "provider", "model", "outcome", "refused", "times"),
    *(
        "inputTokens",
        "cachedTokens",
        "outputTokens",
        "inputBound",
        "costUSD",
        "confirmed",
        "seconds",
        "tools",
    ),
)


@click.command("calls")
@run_argument
@click.option("--dearest", type=click.IntRange(1, _PAGE), metavar="COUNT", help="Only those that cost most.")
@click.option("--tail", type=click.IntRange(1, _PAGE), metavar="COUNT", help="Only the latest.")
@recorded.uid_option
@output_option("csv")
@cluster_options
def command(
    cluster: Cluster, name: str, dearest: int | None, tail: int | None, uid: str, output: str | None
) -> None:
    """List each call and refusal of a run, with its tokens and cost. The run may have been deleted."""
    if dearest and tail:
        raise click.UsageError("Give --dearest or --tail, not both.")
    run, history = recorded.find(cluster, name, uid), History(cluster)
    which = (cluster.namespace, name, run["uid"])
    if limit := dearest or tail:
        pages = [history.calls(*which, "dearest" if dearest else "newest", limit)]
    else:
        pages = list(every_page(lambda after: history.calls(*which, "oldest", _PAGE, after)))
    calls = [call for page in pages for call in page["items"]]
    if not dearest:  # They are numbered as they arrive, which is as they end.
        calls.sort(key=lambda call: (call["at"], call["number"]))
    if output == "csv":
        click.echo(views.as_csv(calls, _COLUMNS), nl=False)
    elif output:
        emit(calls, output)
    elif calls:
        click.echo(views.calls_table(calls))
    else:
        note(f"No call of {name} is recorded.")
    if gap := views.gap_note(pages[-1]["gap"]):
        note(gap)
