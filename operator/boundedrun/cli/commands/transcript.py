"""`boundedrun transcript`: what a run with `record: Content` said, and was told."""

import click

from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.client.history import History, every_page
from boundedrun.cli.errors import Failure
from boundedrun.cli.options import recorded
from boundedrun.cli.views import history as views
from boundedrun.cli.views.output import emit, note, output_option


@click.command("transcript")
@run_argument
@click.option("--start", type=click.IntRange(min=1), metavar="NUMBER", help="Default: every start.")
@click.option("--full", is_flag=True, help="Do not shorten system prompts, reasoning and tools' results.")
@recorded.uid_option
@output_option()
@cluster_options
def command(cluster: Cluster, name: str, start: int | None, full: bool, uid: str, output: str | None) -> None:
    """Print a run's prompts and answers. Each message is shown once, at the call that first held it."""
    run, history = recorded.find(cluster, name, uid), History(cluster)
    pages = every_page(lambda after: history.transcript(cluster.namespace, name, run["uid"], 500, after))
    exchanges = [each for page in pages for each in page["items"] if start in (None, each["start"])]
    if not exchanges and run["run"] and run["run"]["spec"].get("record") != "Content":
        raise Failure(
            f"No prompt or answer of {name} is kept. Set spec.record to Content, or use `run --record`."
        )
    if output:
        emit(exchanges, output)
        return
    for exchange in exchanges:
        click.echo("\n".join(views.exchange_lines(exchange, is_full=full)))
    if not exchanges:
        note(f"No prompt of {name} is recorded{f' in start {start}' if start else ''}.")
