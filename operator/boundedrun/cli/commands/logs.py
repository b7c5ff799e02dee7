"""`boundedrun logs`: a run's output, without looking for its pod."""

import click

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import kept_logs, pod_logs, runs
from boundedrun.cli.client.cluster import Cluster, cluster_options, run_argument
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.client.watch import Watch
from boundedrun.cli.errors import Failure
from boundedrun.cli.steering.follow import Follower
from boundedrun.cli.views.escape import escape
from boundedrun.cli.views.output import note


@click.command("logs")
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on, through later starts, until the run ends.")
@click.option("--start", type=click.IntRange(min=1), metavar="NUMBER", help="Default: the latest start.")
@click.option("--verify", is_flag=True, help="The exit check's output instead of the agent's.")
@click.option("-c", "--container", metavar="NAME", help="Another container of the agent's pod.")
@click.option("--tail", type=click.IntRange(min=0), metavar="LINES", help="Only so many last lines.")
@cluster_options
def command(
    cluster: Cluster,
    name: str,
    follow: bool,
    start: int | None,
    verify: bool,
    container: str | None,
    tail: int | None,
) -> None:
    """Print what the agent wrote. Control codes other than colours are shown as text.

    Once a pod or its run is gone, this prints the end of its log from the history.
    """
    part = "verify" if verify else "agent"
    if (
        not container
        and _is_gone(cluster, name)
        and (kept := kept_logs.find(cluster, name, "", start, part, tail)) is not None
    ):
        pieces = iter(kept)
    elif follow and not (verify or container):
        watch = Watch(cluster, name)
        pieces = Follower(cluster, watch, start or _latest(watch.run) or 1).output(tail)
    else:
        run = runs.get(cluster, name)
        start = start or (_latest_checked(run) if verify else _latest(run))
        log = pod_logs.find(cluster, run, start, part, container)
        if log:
            pieces = log.follow(tail) if follow else log.read(tail)
        elif (
            not container
            and (kept := kept_logs.find(cluster, name, run.metadata.uid, start, part, tail)) is not None
        ):
            pieces = iter(kept)
        elif verify and not container and (result := run.status.verify) and result.start == start:
            note("The check's pod is gone. This is the end of its output, from the run's status.")
            lines = escape(result.output).splitlines(keepends=True)
            pieces = iter(lines if tail is None else lines[max(len(lines) - tail, 0) :])
        else:
            raise Failure(f"{_why_no_log(run, start, verify)} See `{cluster.command('status', name)}`.")
    for piece in pieces:
        click.echo(piece, nl=False)


def _is_gone(cluster: Cluster, name: str) -> bool:
    try:
        return not cluster.get(cluster.runs(name))
    except NotFound:
        return True


def _latest(run: BoundedRun) -> int:
    return run.status.start.number if run.status.start else 0


def _latest_checked(run: BoundedRun) -> int:
    start, result = run.status.start, run.status.verify
    return result.start if result and not (start and start.verify_launched) else _latest(run)


def _why_no_log(run: BoundedRun, start: int, verify: bool) -> str:
    name = run.metadata.name
    if run.spec.is_external:
        return f"{name} has no template, so its agent's output is wherever that agent runs."
    if not _latest(run):
        return f"{name} has not started."
    if start > _latest(run):
        return f"The latest start of {name} is number {_latest(run)}."
    if verify:
        return (
            f"No exit check of start {start} has a pod." if run.spec.verify else f"{name} has no exit check."
        )
    return f"The pod of start {start} has not started, or is gone: a stopped or old pod is deleted."
