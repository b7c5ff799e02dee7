"""`boundedrun report`: spend over many runs, deleted ones too."""

import click

from boundedrun.api import units
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.client.history import History
from boundedrun.cli.views import history as views
from boundedrun.cli.views.output import emit, note, output_option

FIGURES = (
    *("calls", "tokens", "inputTokens", "cachedTokens", "outputTokens"),
    *("costUSD", "cachedUSD", "unconfirmedUSD", "unrecordedUSD", "savedUSD"),
)


@click.command("report")
@click.option(
    "--by",
    default="model",
    show_default=True,
    metavar="KEYS",
    help="With commas: namespace, run, role, provider, model, day, hour, label:KEY.",
)
@click.option(
    "--since",
    type=units.parse_duration,
    default="30d",
    show_default=True,
    metavar="DURATION",
    help="How far back, such as 12h or 7d. It counts from the beginning of that hour.",
)
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace, deleted ones too.")
@output_option("csv")
@cluster_options
def command(cluster: Cluster, by: str, since: float, all_namespaces: bool, output: str | None) -> None:
    """Add up what runs have spent, with the part that is unconfirmed and what the prompt cache saved.

    Days and hours are in UTC. Spend that is in a ledger and in no recorded call is counted too, under the
    model "(unrecorded)".
    """
    keys = list(dict.fromkeys(filter(None, map(str.strip, by.split(",")))))
    namespace = "" if all_namespaces else cluster.namespace
    rows = History(cluster).report(namespace, keys, since)
    if output == "csv":
        click.echo(views.as_csv(rows, [*keys, *FIGURES]), nl=False)
    elif output:
        emit(rows, output)
    elif rows:
        click.echo(views.report_table(rows, keys))
    else:
        where = f"the namespace {namespace}" if namespace else "any namespace"
        note(f"Nothing was spent in {where} in that time.")
    if namespace and "namespace" in keys and not cluster.given_namespace:
        note(f"This is the namespace {namespace} alone. Add -A for all of them.")
