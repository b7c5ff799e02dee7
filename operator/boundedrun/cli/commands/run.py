"""`boundedrun run`: from a command and a budget to a followed run, in one line."""

import os
from dataclasses import fields, replace
from typing import Any

import click

from boundedrun.api.children import MAX_CHILDREN
from boundedrun.api.fields import Json
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.errors import Misuse
from boundedrun.cli.local import files as local_files
from boundedrun.cli.local import runs as local_runs
from boundedrun.cli.local.files import LocalFiles
from boundedrun.cli.options import piped_input, pod_flags
from boundedrun.cli.options.agent import agent_option
from boundedrun.cli.options.amounts import budget_options
from boundedrun.cli.options.command import CommandAfterDashes
from boundedrun.cli.options.pairs import pairs_option
from boundedrun.cli.options.pause import pause_option
from boundedrun.cli.options.pod_flags import PodFlags
from boundedrun.cli.options.provider_keys import key_option
from boundedrun.cli.steering import child_run, creation, new_run
from boundedrun.cli.steering.follow import follow_to_the_end
from boundedrun.cli.steering.new_run import Flags
from boundedrun.cli.views.output import emit, note, output_option

_RUNS_AS_ANOTHER_USER = (
    f"The namespace is restricted, so the agent runs as user {pod_flags.NON_ROOT_USER}. --user changes that."
)


@click.command("run", cls=CommandAfterDashes)
@click.argument("name", metavar="[NAME] -- COMMAND...", required=False)
@budget_options
@pause_option
@agent_option
@click.option("--image", help="The agent's image. With no COMMAND, its entrypoint runs.")
@click.option("--goal", help="What the agent is to do; it is in the brief and the handoff.")
@click.option(
    "--role", "roles", multiple=True, metavar="ROLE", help="A role that it may use. May be repeated."
)
@pairs_option("--alias", "aliases", metavar="MODEL=ROLE", help="A model name that is fixed in the agent.")
@click.option("--ladder", metavar="NAME", help="The FleetLadder. Default: default.")
@click.option("--verify", metavar="COMMAND", help="The run succeeds only if this shell command does too.")
@click.option(
    "--protect", multiple=True, metavar="PATH", help="A path in the workspace that must not change."
)
@click.option("--record", is_flag=True, help="Keep prompts and answers, for `boundedrun transcript`.")
@click.option("--workspace", metavar="SIZE", help="A volume that outlasts starts, such as 1Gi.")
@click.option(
    "-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="A variable for the agent. May be repeated."
)
@click.option(
    "--children",
    type=click.IntRange(1, MAX_CHILDREN),
    metavar="COUNT",
    help="Let it start this many child runs.",
)
@click.option(
    "--child-env",
    multiple=True,
    metavar="NAME",
    help="A variable that it may set for a child. May be repeated.",
)
@pairs_option("-l", "--label", "labels", metavar="KEY=VALUE", help="A label for the run and its pods.")
@pairs_option("--annotation", "annotations", metavar="KEY=VALUE", help="An annotation for the same.")
@pairs_option("--request", "requests", metavar="RESOURCE=AMOUNT", help="Such as cpu=500m.")
@pairs_option("--limit", "limits", metavar="RESOURCE=AMOUNT", help="Such as memory=2Gi.")
@click.option(
    "--pull-secret",
    "pull_secrets",
    multiple=True,
    metavar="NAME",
    help="A Secret to pull the image with. May be repeated.",
)
@click.option("--user", type=click.IntRange(0, 2**31 - 1), metavar="UID", help="The user to run as.")
@click.option(
    "--restricted",
    is_flag=True,
    help="Meet the restricted Pod Security Standard. Default: if the namespace's label enforces it.",
)
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="With --local: the ladder, and a run's manifest if there is one. May be repeated.",
)
@key_option
@click.option("-d", "--detach", is_flag=True, help="Make the run, print its name, and do not follow it.")
@click.option("--dry-run", is_flag=True, help="Print the manifest, and make nothing.")
@output_option()
@cluster_options
def command(
    cluster: Cluster,
    amounts: dict[str, int],
    files: tuple[str, ...],
    keys: dict[str, str],
    detach: bool,
    dry_run: bool,
    output: str | None,
    **given: Any,
) -> None:
    """Run COMMAND under a budget, and follow its output with live budget bars.

    \b
      boundedrun run --cost 5 --image my-agent:1 -- python agent.py
      boundedrun run --cost 5 --local -f ladder.yaml --agent claude-code --goal "Fix the tests"
      boundedrun run --local -f ladder.yaml -f run.yaml

    --cost is enough: the other ceilings are derived from it, printed and declared.

    Inside a run's pod, with no --image, it starts a child of that run and prints the child's result.

    Exits 0 if the run succeeds, 3 if it is exhausted and 4 if it is stopped.
    On a terminal, it asks whether to extend a run that has paused.
    Ctrl-C leaves a cluster's run going, and stops a local one, which `resume --local` continues.
    """
    pod = PodFlags(**{field.name: given.pop(field.name) for field in fields(PodFlags)})
    flags, follows = Flags(**given, pod=pod), not (detach or (output and not dry_run))
    if child_run.is_wanted(cluster, flags):
        child_run.start(flags, amounts, detach=detach, output=output, has_more=bool(files or keys or dry_run))
        return
    found = local_files.read(files, keys, flags.ladder) if cluster.local and files else None
    has_manifest = bool(found and found.run)
    if not has_manifest:
        new_run.check_budget(amounts)
    check(flags, cluster.local, bool(files), bool(keys), follows, has_manifest)
    run = _on_this_machine(cluster, flags, amounts, found) if found else on_a_cluster(cluster, flags, amounts)
    if dry_run:
        emit(run, output or "yaml")
        return

    if found:
        made = local_runs.create(cluster, run, found)
    else:
        piped_input.refuse_for_a_cluster(follows=follows)
        made = creation.create(cluster, fitted_to_the_namespace(cluster, flags, amounts))
    note(creation.announcement(made, run["spec"]["budget"] if has_manifest else amounts))
    if output:
        emit(made, output)
    elif detach:
        click.echo(made["metadata"]["name"])
    else:
        follow_to_the_end(cluster, made["metadata"]["name"], start=1)


def check(flags: Flags, local: bool, files: bool, keys: bool, follows: bool, has_manifest: bool) -> None:
    in_the_manifest = (flags.program, flags.wanted_roles, flags.labels, flags.annotations, flags.children)
    mistakes = {
        "The manifest says what to run. Leave out COMMAND, --agent, --role, --alias, --children, "
        "--label and --annotation.": has_manifest and any(in_the_manifest),
        "Give the agent's command after --, or name one with --agent.": local
        and not (flags.program or has_manifest),
        "--child-env needs --children.": flags.child_env and not flags.children,
        "--agent needs --goal, which is the agent's prompt.": flags.agent and not (flags.goal or "").strip(),
        local_files.NEEDS_A_LADDER: local and not files,
        "A local run goes on only while it is followed. Leave out --detach and -o.": local and not follows,
        "A local run works in the current folder. Leave out --image and --workspace.": local
        and (flags.image or flags.workspace),
        "A local run is your own process. Leave out --request, --limit, --pull-secret, --user and "
        "--restricted.": local and flags.pod.any_given,
        "-f and --key are for --local. A cluster has its own ladders and keys.": not local
        and (files or keys),
        "Give the agent's --image, or run it on this machine with --local.": not (
            local or flags.image or flags.agent
        ),
        "--protect needs --verify and --workspace.": flags.protect
        and not (local or (flags.verify and (flags.workspace or flags.agent))),
        "--protect needs --verify.": flags.protect and not (flags.verify or has_manifest),
    }
    for message, made in mistakes.items():
        if made:
            raise Misuse(message)


def _on_this_machine(cluster: Cluster, flags: Flags, amounts: dict[str, int], found: LocalFiles) -> Json:
    if found.run:
        return creation.checked(local_runs.from_manifest(found.run, flags, amounts, found.ladder), cluster)
    return creation.checked(local_runs.from_flags(flags, amounts, found.ladder), cluster)


def on_a_cluster(cluster: Cluster, flags: Flags, amounts: dict[str, int]) -> Json:
    return creation.checked(
        new_run.manifest(flags, amounts, new_run.variables(flags.env, os.environ)), cluster
    )


def fitted_to_the_namespace(cluster: Cluster, flags: Flags, amounts: dict[str, int]) -> Json:
    """As `on_a_cluster`, but it asks the cluster for the namespace's rules and the ladder's roles."""
    if not flags.pod.restricted and pod_flags.enforces_restricted(cluster):
        flags = replace(flags, pod=replace(flags.pod, restricted=True))
        if flags.pod.user is None:
            note(_RUNS_AS_ANOTHER_USER)
    run = on_a_cluster(cluster, flags, amounts)
    creation.settle_roles(cluster, run["spec"])
    return run
