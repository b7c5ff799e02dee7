"""`boundedrun wrap`: a command in your own terminal, under a budget."""

import os
import shutil
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import click

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.commands.resume import resumed
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.interruption import cleaning_up_on_signals
from boundedrun.cli.local import files as local_files
from boundedrun.cli.local import ladders
from boundedrun.cli.local.ladders import LocalLadder
from boundedrun.cli.options import hidden_keys
from boundedrun.cli.options.amounts import budget_options
from boundedrun.cli.options.command import CommandAfterDashes
from boundedrun.cli.options.pairs import pairs_option
from boundedrun.cli.options.pause import pause_option
from boundedrun.cli.options.provider_keys import key_option
from boundedrun.cli.steering import creation, new_run, restart, run_state
from boundedrun.cli.steering.follow import summarise
from boundedrun.cli.steering.new_run import Flags
from boundedrun.cli.views.output import emit, note
from boundedrun.cli.wrapping import connection, known_agents
from boundedrun.cli.wrapping.session import Session

_WALL_TIME = 24 * 3600 * 1000
"""A session in a terminal is mostly idle, so its length says little of what it costs."""


@click.command("wrap", cls=CommandAfterDashes)
@click.argument("name", metavar="[NAME] -- COMMAND...", required=False)
@budget_options
@pause_option
@click.option(
    "--resume", is_flag=True, help="Go on with the run NAME. --cost and the like add to its budget."
)
@click.option("--goal", help="What the command is to do; it is in the brief and the handoff.")
@click.option(
    "--role", "roles", multiple=True, metavar="ROLE", help="A role that it may use. May be repeated."
)
@pairs_option("--alias", "aliases", metavar="MODEL=ROLE", help="A model name that is fixed in the command.")
@click.option("--ladder", metavar="NAME", help="The FleetLadder. Default: default.")
@click.option(
    "-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="Set a variable, or pass on a withheld one."
)
@pairs_option("-l", "--label", "labels", metavar="KEY=VALUE", help="A label for the run.")
@pairs_option("--annotation", "annotations", metavar="KEY=VALUE", help="An annotation for the run.")
@click.option("--gateway", metavar="URL", help="The gateway's address. Default: through the API server.")
@click.option(
    "-f", "--filename", "file", type=click.Path(exists=True, dir_okay=False), help="With --local: the ladder."
)
@key_option
@click.option("--dry-run", is_flag=True, help="Print the manifest, and make and run nothing.")
@cluster_options
def command(
    cluster: Cluster,
    amounts: dict[str, int],
    resume: bool,
    gateway: str | None,
    file: str | None,
    keys: dict[str, str],
    dry_run: bool,
    **given: Any,
) -> None:
    """Run COMMAND here, in your own terminal, with its model calls under a budget.

    \b
      boundedrun wrap --cost 5 -- claude
      boundedrun wrap --cost 5 --local -f ladder.yaml -- python agent.py

    It gets your environment, with a run's token in place of your providers' keys.

    Exits with the command's own code, or with 3 if the budget cut it short and 4 if the run was stopped.
    """
    flags = Flags(**given)
    _check(flags, cluster.local, resume, gateway, has_file=bool(file), has_keys=bool(keys), dry_run=dry_run)
    asked = new_run.variables(flags.env, os.environ)
    if resume:
        name = str(flags.name)
        ladder = ladders.of_run(_external_run(cluster, name)) if cluster.local else None
    else:
        new_run.check_budget(amounts)
        ladder = LocalLadder.read(file, keys, flags.ladder) if file else None
        manifest = _manifest(flags, amounts, ladder, cluster)
        name = manifest["metadata"]["name"]
    ladders_keys = ladder.variables() if ladder else set()
    hidden_keys.refuse_keys(asked, os.environ, {*hidden_keys.PROVIDERS_KEYS, *ladders_keys})
    if dry_run:
        emit(manifest, "yaml")
        return
    if not shutil.which(flags.argv[0], path=asked.get("PATH")):
        raise Failure(f"No program {flags.argv[0]!r} on your PATH, or it is not executable.")
    known_agents.check(flags.argv[0], os.environ | asked)
    note(_resume(cluster, name, flags, amounts) if resume else _create(cluster, manifest, amounts, ladder))

    with cleaning_up_on_signals(), closing(Session(cluster, name)) as session:
        if session.await_admission():
            with connection.environment(cluster, session.run, asked, ladders_keys, gateway) as env:
                code = session.attend(*known_agents.connect(list(flags.argv), env))
        else:
            code = run_state.EXIT_CODES[session.run.status.phase]
    summarise(session.run, cluster)
    raise click.exceptions.Exit(code)


def _check(
    flags: Flags,
    local: bool,
    resume: bool,
    gateway: str | None,
    *,
    has_file: bool,
    has_keys: bool,
    dry_run: bool,
) -> None:
    for_a_new_run = (
        flags.goal,
        flags.pause,
        flags.roles,
        flags.ladder,
        flags.labels,
        flags.annotations,
        has_file,
        has_keys,
    )
    mistakes = {
        "Give the command after --, as in `boundedrun wrap --cost 5 -- claude`.": not flags.argv,
        "--resume needs the NAME of a run.": resume and not flags.name,
        "--resume takes only the budget's flags, --alias, --env and --gateway.": resume
        and (any(for_a_new_run) or dry_run),
        local_files.NEEDS_A_LADDER: local and not (has_file or resume),
        "-f and --key are for --local. A cluster has its own ladders and keys.": not local
        and (has_file or has_keys),
        "--gateway takes an address that begins with https:// or http://.": gateway
        and urlsplit(gateway).scheme not in ("http", "https"),
    }
    for message, made in mistakes.items():
        if made:
            raise Misuse(message)


def _manifest(flags: Flags, amounts: Mapping[str, int], ladder: LocalLadder | None, cluster: Cluster) -> Json:
    if ladder:
        flags = replace(flags, roles=new_run.roles(flags.wanted_roles, ladder.manifest))
    run = new_run.manifest(flags, {"wallTime": _WALL_TIME, **amounts}, {})
    del run["spec"]["template"]
    return creation.checked(ladder.serving(run) if ladder else run, cluster)


def _create(cluster: Cluster, run: Json, amounts: Mapping[str, int], ladder: LocalLadder | None) -> str:
    if ladder:
        keys = ladder.keys(run["spec"]["roles"])
        cluster.may_create = True
        ladder.install(cluster, keys)
    else:
        creation.settle_roles(cluster, run["spec"])
    return creation.announcement(creation.create(cluster, run), amounts)


def _external_run(cluster: Cluster, name: str) -> BoundedRun:
    run = runs.get(cluster, name)
    if not run.spec.is_external:
        raise Failure(f"{name} runs in pods of its own. To go on with it:  {cluster.command('resume', name)}")
    return run


def _resume(cluster: Cluster, name: str, flags: Flags, amounts: dict[str, int]) -> str:
    _external_run(cluster, name)
    before, after = restart.edit(cluster, name, partial(resumed, cluster, dict(flags.aliases), amounts))
    raised = restart.changes(before, after)
    return f"{name} goes on{raised and f': {raised}'}."
