"""`boundedrun ladder status`: the operator's view of every rung."""

import time
from collections.abc import Iterator

import click
from rich.console import Group
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.ladder_status import LadderStatus, Overrun, RungStatus
from boundedrun.cli.client import ladders
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.views.output import emit, note, output_option
from boundedrun.cli.views.parts import ago, grid, price, roughly, section, show, text
from boundedrun.core import conditions
from boundedrun.kube.resources import LADDERS


@click.command("status")
@click.argument("name", required=False)
@output_option()
@cluster_options
def command(cluster: Cluster, name: str | None, output: str | None) -> None:
    """Show which rung serves each role, and why others do not. With no NAME, every ladder."""
    found = [ladders.fetch(cluster, name)] if name else cluster.items(LADDERS.path())
    if output:
        emit(found[0] if name else {"apiVersion": "v1", "kind": "List", "items": found}, output)
        return
    if not found and cluster.local:
        note("No local run is going, so no ladder is loaded. `boundedrun ladder probe -f FILE` tests one.")
    elif not found:
        note("No ladders found. `boundedrun ladder import` makes one from a list of models.")
    for index, raw in enumerate(found):
        if index:
            click.echo()
        show(_view(FleetLadder.model_validate(raw), time.time()))


def _view(ladder: FleetLadder, now: float) -> Group:
    status = ladder.status
    ready = conditions.find(status.conditions, "Ready")
    if ready is None or status.observed_generation < ladder.metadata.generation:
        verdict = text("The operator has not seen the latest change yet.", "yellow")
    elif ready.status == "True":
        verdict = text("Ready", "green")
    else:
        verdict = text(f"Not ready: {ready.message}", "red")
    roles = dict.fromkeys(rung.role for rung in status.rungs)
    heading = Text("  ").join([text(ladder.metadata.name, "bold"), verdict])
    return Group(heading, *(section(role, grid(_rows(status, role, now))) for role in roles))


def _rows(status: LadderStatus, role: str, now: float) -> Iterator[list[str | Text]]:
    serving = next((each.rung for each in status.roles if each.name == role), None)
    for position, rung in enumerate((rung for rung in status.rungs if rung.role == role), 1):
        state = text("up", "green") if rung.up else text("down", "red")
        if position == serving:
            state = text("serving", "bold green")
        facts = [price(rung.price) if rung.up else ": ".join(filter(None, [rung.reason, rung.message]))]
        facts += remarks(rung, now)
        if rung.probed_at:
            facts.append(f"probed {ago(rung.probed_at, now)}")
        label = "/".join(filter(None, [rung.provider, rung.model]))
        yield [str(position), state, label, "; ".join(facts)]


def remarks(rung: RungStatus, now: float) -> Iterator[str]:
    if rung.service_tier:
        yield f"{rung.service_tier} tier"
    if rung.resting_until and rung.resting_until > now:
        yield f"rests for {roughly(rung.resting_until - now + 1)}"
    if rung.ignores_cap:
        yield "has written past an output cap"
    if rung.overrun and (billed := _overrun(rung.overrun)):
        yield billed


def _overrun(seen: Overrun) -> str:
    excesses = {
        f"{units.count(seen.input_tokens, 'input token')} more than a request holds": seen.input_tokens > 0,
        f"{units.count(seen.output_tokens, 'output token')} past the cap": seen.output_tokens > 0,
        f"{seen.price_percent - 100}% more than its price": seen.price_percent > 100,
    }
    billed = " and ".join(words for words, happened in excesses.items() if happened)
    return billed and f"has billed {billed}, so each call now sets that much more aside"
