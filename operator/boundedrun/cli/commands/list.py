"""`boundedrun list`: the API server's own table, coloured and fitted to the terminal."""

import os
import shutil
import sys
from functools import partial
from itertools import chain

import click

from boundedrun.cli.client.cluster import TABLE, Cluster, cluster_options
from boundedrun.cli.client.transport import Json
from boundedrun.cli.views.escape import one_line
from boundedrun.cli.views.output import PHASE_COLOURS, emit, note, output_option
from boundedrun.kube.errors import ignoring

BATCH_UID = "boundedrun.dev/batch-uid"
"""As in `api/batch.py`. Importing the models would double the time that this command takes."""
_FIRST_TO_GO = ("ATTEMPTS", "TIME", "TOKENS", "AGE")


@click.command("list")
@click.argument("batch", required=False)
@click.option("-A", "--all-namespaces", is_flag=True, help="List the runs of every namespace.")
@click.option(
    "-l", "--selector", default="", metavar="LABELS", help="Only runs with these labels, as in kubectl."
)
@click.option(
    "--phase",
    "phases",
    type=click.Choice(PHASE_COLOURS, case_sensitive=False),
    multiple=True,
    metavar="PHASE",
    help="Only runs in this phase, such as exhausted. May be repeated.",
)
@output_option("wide", "name")
@cluster_options
def command(
    cluster: Cluster,
    batch: str | None,
    all_namespaces: bool,
    selector: str,
    phases: tuple[str, ...],
    output: str | None,
) -> None:
    """List batches and runs with their phase and spend. With BATCH, list the runs of its items.

    Items are left out unless -l selects them. A narrow terminal gets fewer columns; -o wide has all.
    """
    phases = phases or tuple(PHASE_COLOURS)
    of_runs = selector or f"!{BATCH_UID}"
    if batch:
        from boundedrun.cli.client import batches

        uid = batches.fetch(cluster, batch.rpartition("/")[2])["metadata"]["uid"]
        of_runs = ",".join(filter(None, [f"{BATCH_UID}={uid}", selector]))
    found: dict[str, list[Json]] = {}
    read = partial(_objects if output in ("json", "yaml") else _rows, cluster, all_namespaces, output, phases)
    if not batch:
        with ignoring(403, 404):  # Someone who may not read batches can still list runs.
            found["batch/"] = read(cluster.batches(everywhere=all_namespaces), selector)
    found[""] = read(cluster.runs(everywhere=all_namespaces), of_runs)
    if output in ("json", "yaml"):
        emit({"apiVersion": "v1", "kind": "List", "items": [*chain(*found.values())]}, output)
    elif not any(found.values()):
        note("No runs found." if all_namespaces else f"No runs found in the namespace {cluster.namespace}.")
    elif output == "name":
        click.echo("\n".join(kind + row["NAME"] for kind, rows in found.items() for row in rows))
    else:
        named = [[row | {"NAME": kind + row["NAME"]} for row in rows] for kind, rows in found.items() if rows]
        for number, rows in enumerate(named):
            click.echo("\n" * number, nl=False)
            _print(rows, fit=sys.stdout.isatty() and not output)


def _objects(
    cluster: Cluster, _everywhere: bool, _output: str | None, phases: tuple[str, ...], url: str, selector: str
) -> list[Json]:
    objects = cluster.items(url, labelSelector=selector)
    return [each for each in objects if each["status"].get("phase", "Pending") in phases]


def _rows(
    cluster: Cluster, everywhere: bool, output: str | None, phases: tuple[str, ...], url: str, selector: str
) -> list[Json]:
    pages = cluster.pages(
        url, TABLE, labelSelector=selector, includeObject="Metadata" if everywhere else "None"
    )
    rows = (
        _row(row, page["columnDefinitions"], output == "wide") for page in pages for row in page["rows"] or ()
    )
    return [row for row in rows if row["PHASE"] in phases]


def _row(row: Json, definitions: list[Json], wide: bool) -> dict[str, str]:
    cells = {"NAMESPACE": row["object"]["metadata"]["namespace"]} if row.get("object") else {}
    for column, cell in zip(definitions, row["cells"], strict=True):
        if wide or not column["priority"]:
            cells[column["name"].upper()] = one_line(str(cell or "-"))
    if cells["PHASE"] == "-":  # the operator has not seen it
        cells["PHASE"] = "Pending"
    if cells["REASON"] == cells["PHASE"]:
        cells["REASON"] = "-"
    return cells


def _print(rows: list[dict[str, str]], *, fit: bool) -> None:
    """Aligned as kubectl does it, one line a row."""
    rows = [{title: title for title in rows[0]}, *rows]
    widths = {title: max(len(row[title]) for row in rows) + 2 for title in rows[0]}
    for title in _FIRST_TO_GO:
        if fit and sum(widths.values()) - 2 > shutil.get_terminal_size().columns:
            widths.pop(title, None)
    colours = {} if os.environ.get("NO_COLOR") else PHASE_COLOURS

    def padded(cell: str, width: int) -> str:
        return (click.style(cell, fg=colours[cell]) if cell in colours else cell) + " " * (width - len(cell))

    lines = ("".join(padded(row[title], width) for title, width in widths.items()) for row in rows)
    click.echo("\n".join(map(str.rstrip, lines)))
