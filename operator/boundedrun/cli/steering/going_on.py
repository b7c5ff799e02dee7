"""What `extend` and `resume` do after their edit: say what still holds the run, or follow it."""

import time

import click

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import pod_logs, runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.steering import run_state
from boundedrun.cli.views.output import note
from boundedrun.core.handoff import remedy

follow_option = click.option(
    "-f", "--follow", is_flag=True, help="Follow the run, as `run` does. --local always does."
)


def output_so_far(cluster: Cluster, name: str, follow: bool) -> int:
    """How many bytes a paused agent has written. They were shown before, so following it skips them."""
    if not (follow or cluster.local):
        return 0
    run = runs.get(cluster, name)
    start = run.status.start
    log = pod_logs.find(cluster, run, start.number, "agent") if start and run_state.is_paused(run) else None
    return log.size() if log else 0


def carry_on(cluster: Cluster, before: BoundedRun, after: BoundedRun, follow: bool, shown: int = 0) -> None:
    now, name, start = time.time(), after.metadata.name, after.status.start
    if found := remedy.find(after, now):
        note(f"{name} is still {f'exhausted: {found.limit.message}' if found.limit else 'stopped'}.")
        for line in run_state.closing_notes(after, cluster, now):
            note(line)
        if follow or cluster.local:
            raise click.exceptions.Exit(run_state.EXIT_CODES["Exhausted" if found.limit else "Suspended"])
        return
    was_held = remedy.find(before, now) is not None
    # A local run goes on only while a command follows it. One with no template has `wrap` for that.
    if follow or (cluster.local and was_held and not after.spec.is_external):
        from boundedrun.cli.steering.follow import follow_to_the_end

        goes_on = start is not None and after.status.open_start and (start.paused_until or not start.hit)
        number = (start.number if start else 0) + (not goes_on)
        follow_to_the_end(cluster, name, number, shown if goes_on else 0)
