"""`boundedrun quota`: what a namespace may spend, and on which models."""

import time
from collections.abc import Iterator

import click
from rich.console import Group
from rich.text import Text

from boundedrun.api import units
from boundedrun.api.quota import BudgetQuota, OfferedRung
from boundedrun.cli.client.cluster import Cluster, cluster_options, path
from boundedrun.cli.views.output import emit, note, output_option
from boundedrun.cli.views.parts import grid, price, roughly, section, show, text
from boundedrun.core import conditions
from boundedrun.core.accounts import quota_report
from boundedrun.kube.resources import QUOTAS


@click.command("quota")
@output_option()
@cluster_options
def command(cluster: Cluster, output: str | None) -> None:
    """Show what the namespace has used of its BudgetQuota, and the roles and prices that it may use."""
    found = cluster.items(path(QUOTAS, cluster.namespace))
    if output:
        emit({"apiVersion": "v1", "kind": "List", "items": found}, output)
        return
    if not found:
        note(f"The namespace {cluster.namespace} has no BudgetQuota. Only its ladders' own quotas apply.")
        return
    quotas = [BudgetQuota.model_validate(raw) for raw in found]
    for index, quota in enumerate(quotas):
        if index:
            click.echo()
        show(_view(quota, time.time()))
    if rungs := quotas[0].status.rungs:
        show(section("Models", grid(_models(rungs), header=["ladder", "role", "model", "price"])))


def _view(quota: BudgetQuota, now: float) -> Group:
    meta, status = quota.metadata, quota.status
    heading = [text(f"BudgetQuota {meta.namespace}/{meta.name}", "bold")]
    ready = conditions.find(status.conditions, "Ready")
    if ready and ready.status != "True":
        heading.append(text(ready.message, "red"))
    elif status.observed_generation < meta.generation:
        heading.append(text("The operator has not seen the latest change yet.", "yellow"))
    money = grid(
        map(_money, quota_report.rows(quota)),
        header=["", "spent", "booked", "left", "limit"],
        right=[1, 2, 3],
    )
    aside = f"the day ends in {roughly(status.today.ends_at - now)}" if status.today else ""
    return Group(*heading, section("Money", money, aside), section("Runs", grid(_runs(quota))))


def _money(row: quota_report.Row) -> list[str | Text]:
    used: list[str | Text] = [row.label, _dollars(row.spent), _dollars(row.booked)]
    if row.limit is None:
        return [*used, "", text("none", "dim")]
    return [*used, _dollars(max(row.limit - row.spent - row.booked, 0)), _dollars(row.limit)]


def _runs(quota: BudgetQuota) -> Iterator[tuple[str, str]]:
    spec, status = quota.spec, quota.status
    yield "running", f"{status.running:,}" + ("" if spec.max_running is None else f" of {spec.max_running:,}")
    yield "queued", f"{status.queued:,}"
    if most := spec.max_run:
        cost = None if most.cost_usd is None else _dollars(most.cost_usd)
        wall = units.show_duration(most.wall_time) if most.wall_time else None
        yield "largest", " and ".join(filter(None, [cost, wall])) or "any"


def _models(rungs: list[OfferedRung]) -> Iterator[list[str]]:
    for before, rung in zip([None, *rungs], rungs, strict=False):
        is_new = before is None or (before.ladder, before.role) != (rung.ladder, rung.role)
        yield [rung.ladder if is_new else "", rung.role if is_new else "", rung.model, price(rung.price)]


def _dollars(usd: float) -> str:
    return units.show_usd(units.to_pico(usd))
