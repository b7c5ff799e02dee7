"""`boundedrun resume`: go on after a stop, or after an exhaustion that more budget would not end."""

import time
from functools import partial

import click

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.options.amounts import budget_options
from boundedrun.cli.options.or_batch import items_option, or_batch
from boundedrun.cli.options.pairs import pairs_option
from boundedrun.cli.steering import going_on, restart, run_state
from boundedrun.core.handoff import remedy


@click.command("resume")
@run_argument
@pairs_option("--alias", "aliases", metavar="MODEL=ROLE", help="Serve a model name from this role.")
@budget_options
@items_option
@going_on.follow_option
@cluster_options
@or_batch
def command(
    cluster: Cluster, name: str, aliases: dict[str, str], amounts: dict[str, int], follow: bool
) -> None:
    """Continue a run or a batch that was stopped, or exhausted by something other than its budget.

    --cost and the like add to its budget in the same edit, as `extend` does.
    """
    shown = going_on.output_so_far(cluster, name, follow)
    before, after, message = resume(cluster, name, aliases, amounts)
    click.echo(message, err=follow or cluster.local)
    going_on.carry_on(cluster, before, after, follow, shown)


def resume(cluster: Cluster, name: str, aliases: dict[str, str], amounts: dict[str, int]) -> restart.Edited:
    before, after = restart.edit(cluster, name, partial(resumed, cluster, aliases, amounts))
    if remedy.find(before, time.time()):
        done = "resumed"
    else:
        done = "changed" if after.metadata.generation > before.metadata.generation else "is not stopped"
    raised = restart.changes(before, after)
    return restart.Edited(before, after, f"{name} {done}{raised and f': {raised}'}")


def resumed(cluster: Cluster, aliases: dict[str, str], amounts: dict[str, int], run: BoundedRun) -> Json:
    runs.refuse_if_succeeded(run)
    now = time.time()
    found = remedy.find(run, now)
    if found and found.limit and not (found.possible and (amounts or not found.budget)):
        raise Failure(" ".join([f"{found.limit.message}.", *run_state.closing_notes(run, cluster, now)]))
    for role in aliases.values():
        if role not in run.spec.roles:
            has = ", ".join(run.spec.roles) or "none"
            raise Misuse(f"--alias: {run.metadata.name} has no role {role!r}. It has: {has}.")
    patch = restart.raise_budget(run, amounts)
    if found:
        patch["spec"] |= remedy.spec_patch(run, found._replace(budget={}, aliases={}))
    if aliases:
        patch["spec"]["aliases"] = aliases
    return patch
