"""`boundedrun results`: what came of each item of a batch."""

import shutil
import sys
from typing import cast

import click

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.api.units import clip
from boundedrun.cli.batches import results
from boundedrun.cli.batches.results import Result
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.views import history, parts
from boundedrun.cli.views.escape import escape, one_line
from boundedrun.cli.views.output import emit, output_option


@click.command("results")
@run_argument
@output_option("csv")
@cluster_options
def command(cluster: Cluster, name: str, output: str | None) -> None:
    """Print each item's outcome, cost and result, or those of one run.

    A result is what the agent wrote to the file $BOUNDEDRUN_RESULT. In CSV, text that a spreadsheet would
    take for a formula gets a ' in front. JSON has every text exactly.
    """
    is_run = not cluster.has(cluster.batches(name)) and cluster.has(cluster.runs(name))
    found = [results.of_run(runs.fetch(cluster, name))] if is_run else results.of_batch(cluster, name)
    if output == "csv":
        rows = [row | {"result": (row["result"] or "").removesuffix("\n")} for row in cast(list[Json], found)]
        click.echo(history.as_csv(rows, list(Result.__annotations__), escape), nl=False)
    elif output:
        emit(found, output)
    else:
        click.echo(_table(found))


def _table(found: list[Result]) -> str:
    rows = [["ITEM", "OUTCOME", "COST", "TIME", "RESULT"]]
    for result in found:
        why = (
            f" ({result['reason']})"
            if result["outcome"] in ("Exhausted", "Pending") and result["reason"]
            else ""
        )
        spent = [units.show_usd(units.to_pico(result["costUSD"])), parts.roughly(result["seconds"])]
        cells = [*(spent if result["run"] else "--"), one_line(result["result"] or "-")]
        rows.append([result["item"], result["outcome"] + why, *cells])
    lines = history.table(rows, right={2, 3}).split("\n")
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    return "\n".join(clip(line, width) for line in lines)
