"""`boundedrun run` inside a run's pod, where it asks the gateway for a child and needs no kubeconfig."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict

import click

from boundedrun.api import units
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.steering import new_run
from boundedrun.cli.steering.new_run import Flags
from boundedrun.cli.steering.run_state import EXIT_CODES
from boundedrun.cli.views.escape import escape
from boundedrun.cli.views.output import emit, note

_OWN_FLAGS = ("name", "goal", "roles", "env", "pod")


def is_wanted(cluster: Cluster, flags: Flags) -> bool:
    """A pod with rights of its own can still make an ordinary run, by naming an image or an agent."""
    is_in_a_run = os.environ.get("BOUNDEDRUN_URL") and os.environ.get("BOUNDEDRUN_TOKEN")
    return bool(is_in_a_run) and not (flags.image or flags.agent or cluster.local)


def start(
    flags: Flags, amounts: Mapping[str, int], *, detach: bool, output: str | None, has_more: bool
) -> None:
    """`has_more` says that options which only an ordinary run takes were given."""
    from boundedrun import agent

    if (
        has_more
        or flags.pod.any_given
        or any(value for key, value in vars(flags).items() if key not in _OWN_FLAGS)
    ):
        raise Misuse(
            "Inside a run this starts a child, which has its parent's command and pod. Give only NAME, "
            "--goal, --role, --env and a budget, or give --image for a run of its own."
        )
    new_run.check_budget(amounts)
    env = new_run.variables(flags.env, os.environ)
    # An agent that starts again repeats its command, and must find the child that it has paid for.
    contents = repr((flags.goal, flags.roles, sorted(env.items()), sorted(amounts.items())))
    name = flags.name or f"child-{hashlib.sha256(contents.encode(errors='replace')).hexdigest()[:8]}"
    try:
        with agent.Run() as run:
            child = run.start_child(
                name,
                flags.goal or "",
                cost_usd=units.to_usd(amounts["costUSD"]),
                tokens=amounts.get("tokens"),
                calls=amounts.get("calls"),
                wall_seconds=amounts["wallTime"] / 1000 if "wallTime" in amounts else None,
                attempts=amounts.get("attempts"),
                env=env,
                roles=flags.roles or None,
            )
            child = child if detach else run.wait_for(name)
    except agent.BoundedRunError as error:
        raise Failure(f"{str(error).removeprefix('boundedrun: ')}.") from None
    if output:
        emit(
            {("costUSD" if key == "cost_usd" else key): value for key, value in asdict(child).items()}, output
        )
    elif detach:
        click.echo(name)
    elif child.result:
        click.echo(escape(child.result).removesuffix("\n"))
    if not detach:
        note(f"{name}: {child.phase} for {units.show_usd(units.to_pico(child.cost_usd))}: {child.message}")
        raise click.exceptions.Exit(EXIT_CODES[child.phase])
