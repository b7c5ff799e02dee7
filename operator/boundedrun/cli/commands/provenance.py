"""`boundedrun provenance`: who really did the work."""

import time
from collections.abc import Iterator

import click
from rich.console import Group, RenderableType

from boundedrun.api import units
from boundedrun.api.ledger import ModelUse
from boundedrun.api.run import BoundedRun
from boundedrun.api.units import count
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.steering import run_state
from boundedrun.cli.views.output import emit, output_option
from boundedrun.cli.views.parts import ago, grid, section, show, text
from boundedrun.core.budget import ledger
from boundedrun.core.budget.amount import Amount


@click.command("provenance")
@run_argument
@output_option()
@cluster_options
def command(cluster: Cluster, name: str, output: str | None) -> None:
    """Show which models did the work, what each cost, and which were skipped and why."""
    run = runs.get(cluster, name)
    if output:
        record = run.status.provenance.to_json()
        for use in record["models"]:
            use["costUSD"] = units.to_usd(use["picoUSD"])
            use["savedUSD"] = units.to_usd(use["savedPicoUSD"])
        unconfirmed = Amount.of(run.status.ledger.unconfirmed).pico
        record["confirmedCostUSD"] = units.to_usd(
            max(ledger.own_spend(run.status.ledger).pico - unconfirmed, 0)
        )
        record["unconfirmedCostUSD"] = units.to_usd(unconfirmed)
        emit(record, output)
    else:
        show(Group(*_view(run, time.time())))


def _view(run: BoundedRun, now: float) -> Iterator[RenderableType]:
    record = run.status.provenance
    if record.models:
        yield _table(record.models)
    else:
        yield text(f"No model has answered {run.metadata.name}.")
    if record.rung_changes:
        yield section("Changes of rung", grid(_changes(run, now)))
    if record.claims:
        claims = [(claim.role, f"{claim.model} (family {claim.family})") for claim in record.claims]
        aside = f"these roles never share a {run.status.safeguards.independence.lower()}"
        yield section("Independence", grid(claims), aside)
    if notes := list(_notes(run)):
        yield section("Also", Group(*map(text, notes)))


def _table(uses: list[ModelUse]) -> RenderableType:
    header = ["ROLE", "MODEL", "CALLS", "INPUT", "OUTPUT", "COST"]
    if any(use.cached_input_tokens or use.saved_pico_usd for use in uses):
        header += ["CACHED", "SAVED"]
    rows = [[use.role, f"{use.provider}/{use.model}", *_figures([use])][: len(header)] for use in uses]
    total = [text(cell, "bold") for cell in ("total", "", *_figures(uses))][: len(header)]
    return grid([*rows, total] if len(rows) > 1 else rows, header=header, right=range(2, len(header)))


def _figures(uses: list[ModelUse]) -> list[str]:
    return [
        f"{sum(use.calls for use in uses):,}",
        units.show_tokens(sum(use.input_tokens for use in uses)),
        units.show_tokens(sum(use.output_tokens for use in uses)),
        units.show_usd(sum(use.pico_usd for use in uses)),
        units.show_tokens(sum(use.cached_input_tokens for use in uses)),
        units.show_usd(sum(use.saved_pico_usd for use in uses)),
    ]


def _changes(run: BoundedRun, now: float) -> Iterator[tuple[str, str]]:
    for change in run.status.provenance.rung_changes:
        moved = "moved" if change.skipped else "went back"
        yield ago(change.at, now), f"{change.role} {moved} to {change.to}"
        if change.skipped:
            yield "", f"skipped {change.skipped}"


def _notes(run: BoundedRun) -> Iterator[str]:
    record = run.status.provenance
    calls = {
        "served below the top rung": record.lower_rung_calls,
        "translated to Chat Completions": sum(use.translated_calls for use in record.models),
        "answered from the cache, at no cost": record.cached_calls,
        "refused by the gateway": record.refused_calls,
    }
    yield from (f"{count(number, 'call')} {how}" for how, number in calls.items() if number)
    if doubt := run_state.unconfirmed(run):
        yield doubt
    if record.dropped_fields:
        yield f"Removed from requests: {', '.join(record.dropped_fields)}"
    if record.last_error:
        yield f"Last error: {record.last_error}"
