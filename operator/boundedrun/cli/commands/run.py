"""`boundedrun run`: from a command and a budget to a followed run, in one line."""

import json
import os
import shutil
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from boundedrun.api import units
from boundedrun.api.fields import Json
from boundedrun.cli.client import ladders, runs
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.files import manifests
from boundedrun.cli.local.ladders import SOURCE, LocalLadder
from boundedrun.cli.local.session import Folder
from boundedrun.cli.options import piped_input, pod_flags
from boundedrun.cli.options.agent import agent_option
from boundedrun.cli.options.amounts import budget_options
from boundedrun.cli.options.pairs import pairs_option
from boundedrun.cli.options.pod_flags import PodFlags
from boundedrun.cli.options.provider_keys import key_option
from boundedrun.cli.steering import new_run
from boundedrun.cli.steering.follow import follow_to_the_end
from boundedrun.cli.steering.new_run import Flags
from boundedrun.cli.views.output import emit, note, output_option
from boundedrun.dev.kubelet import stdin
from boundedrun.kube.errors import ignoring

# What a local agent has of the user's environment. Any other variable could be a key.
_LOCAL_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "VIRTUAL_ENV")
_LOCAL_GRACE = "5s"  # after Ctrl-C, calls go on for this long
_RUNS_AS_ANOTHER_USER = (
    f"The namespace is restricted, so the agent runs as user {pod_flags.NON_ROOT_USER}. --user changes that."
)


class _CommandAfterDashes(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        ours = ["--dry-run" if arg == "--dry-run=client" else arg for arg in args[:at]]
        try:
            rest = super().parse_args(ctx, ours)
        except click.NoSuchOption as error:
            if at == len(args) and not error.possibilities:
                ctx.fail(f"No such option {error.option_name}. The agent's command goes after --.")
            raise
        if rest and not ctx.resilient_parsing:
            ctx.fail("The agent's command goes after --.")
        ctx.params["argv"] = args[at + 1 :]
        return rest


@click.command("run", cls=_CommandAfterDashes, context_settings={"allow_extra_args": True})
@click.argument("name", metavar="[NAME] -- COMMAND...", required=False)
@budget_options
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
@click.option("--workspace", metavar="SIZE", help="A volume that outlasts starts, such as 1Gi.")
@click.option(
    "-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="A variable for the agent. May be repeated."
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
    "-f", "--filename", "file", type=click.Path(exists=True, dir_okay=False), help="With --local: the ladder."
)
@key_option
@click.option("-d", "--detach", is_flag=True, help="Make the run, print its name, and do not follow it.")
@click.option("--dry-run", is_flag=True, help="Print the manifest, and make nothing.")
@output_option()
@cluster_options
def command(
    cluster: Cluster,
    amounts: dict[str, int],
    file: str | None,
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

    --cost is enough: the other ceilings are derived from it, printed and declared.

    Exits 0 if the run succeeds, 3 if it is exhausted and 4 if it is stopped.
    Ctrl-C leaves a cluster's run going, and stops a local one, which `resume --local` continues.
    """
    pod = PodFlags(**{field.name: given.pop(field.name) for field in fields(PodFlags)})
    flags, follows = Flags(**given, pod=pod), not (detach or (output and not dry_run))
    new_run.check_budget(amounts)
    _check(flags, cluster.local, file, keys, follows)
    ladder = LocalLadder.read(file, keys, flags.ladder) if file else None
    run = _manifest(flags, amounts, ladder, cluster)
    if dry_run:
        emit(run, output or "yaml")
        return
    if not ladder:
        piped_input.refuse_for_a_cluster(follows=follows)

    secrets = ladder.keys(run["spec"]["roles"]) if ladder else {}
    cluster.may_create = True
    if ladder:
        ladder.install(cluster, secrets)
        made = _create_with_input(cluster, run) if piped_input.is_piped() else _create(cluster, run)
    else:
        if not pod.restricted and pod_flags.enforces_restricted(cluster):
            run = _manifest(replace(flags, pod=replace(pod, restricted=True)), amounts, None, cluster)
            if pod.user is None:
                note(_RUNS_AS_ANOTHER_USER)
        _settle_roles(cluster, run["spec"])
        made = _create(cluster, run)
    note(_announcement(made, amounts))
    if output:
        emit(made, output)
    elif detach:
        click.echo(made["metadata"]["name"])
    else:
        follow_to_the_end(cluster, made["metadata"]["name"], start=1)


def _check(flags: Flags, local: bool, file: str | None, keys: dict[str, str], follows: bool) -> None:
    mistakes = {
        "Give the agent's command after --, or name one with --agent.": local and not flags.program,
        "--agent needs --goal, which is the agent's prompt.": flags.agent and not (flags.goal or "").strip(),
        "--local needs a ladder: -f FILE. `boundedrun ladder import` makes one.": local and not file,
        "A local run goes on only while it is followed. Leave out --detach and -o.": local and not follows,
        "A local run works in the current folder. Leave out --image, --workspace and --protect.": local
        and (flags.image or flags.workspace or flags.protect),
        "A local run is your own process. Leave out --request, --limit, --pull-secret, --user and "
        "--restricted.": local and flags.pod.any_given,
        "-f and --key are for --local. A cluster has its own ladders and keys.": not local and (file or keys),
        "Give the agent's --image, or run it on this machine with --local.": not (
            local or flags.image or flags.agent
        ),
        "--protect needs --verify and --workspace.": flags.protect
        and not (flags.verify and (flags.workspace or flags.agent)),
    }
    for message, made in mistakes.items():
        if made:
            raise Misuse(message)


def _manifest(flags: Flags, amounts: dict[str, int], ladder: LocalLadder | None, cluster: Cluster) -> Json:
    if ladder:
        run = _local_manifest(flags, amounts, ladder)
    else:
        run = new_run.manifest(flags, amounts, new_run.variables(flags.env, os.environ))
    if cluster.given_namespace:
        run["metadata"]["namespace"] = cluster.given_namespace
    if problems := manifests.problems(run):
        raise Misuse(f"This run would be refused: {problems[0].field} {problems[0].message}.")
    return run


def _local_manifest(flags: Flags, amounts: dict[str, int], ladder: LocalLadder) -> Json:
    env = {name: os.environ[name] for name in _LOCAL_VARIABLES if name in os.environ}
    env |= new_run.variables(flags.env, os.environ)
    keys = {os.environ.get(name) for name in ladder.variables()} - {None, ""}
    for name in (name for name, value in env.items() if value in keys):
        raise Misuse(f"--env {name} would give the agent a provider's key, and a way round its budget.")
    if not shutil.which(flags.program or "", path=env.get("PATH")):
        raise Failure(f"No program {flags.program!r} on your PATH, or it is not executable.")
    flags = replace(flags, ladder=ladder.name, roles=new_run.roles(flags.wanted_roles, ladder.manifest))
    run = new_run.manifest(flags, amounts, env, str(Path.cwd()))
    run["metadata"].setdefault("annotations", {})[SOURCE] = json.dumps(ladder.source)
    run["spec"]["gracePeriod"] = _LOCAL_GRACE
    return run


def _settle_roles(cluster: Cluster, spec: Json) -> None:
    name = spec.get("ladder", "default")
    with ignoring(403):  # A tenant may use a ladder that it may not read.
        spec["roles"] = new_run.roles(spec.get("roles", []), ladders.fetch(cluster, name))


def _create(cluster: Cluster, run: Json) -> Json:
    name = run["metadata"]["name"]
    with ignoring(409):
        return cluster.write("POST", cluster.runs(), run)
    raise Failure(f"{name} exists. Choose another name, or see `{cluster.command('status', name)}`.")


def _create_with_input(cluster: Cluster, run: Json) -> Json:
    file, template = piped_input.new_file(Folder().inputs), run["spec"]["template"]
    template["metadata"] = {"annotations": {stdin.ANNOTATION: str(file)}}
    template["spec"]["containers"][0]["stdin"] = True
    made = _create(cluster, run)
    piped_input.keep(file, lambda: runs.suspend(cluster, run["metadata"]["name"]))
    return made


def _announcement(run: Json, given: dict[str, int]) -> str:
    budget = run["spec"]["budget"]
    words = {
        "costUSD": units.show_usd(given["costUSD"]),
        "tokens": "{} tokens",
        "wallTime": "{}",
        "attempts": units.count(budget["attempts"], "attempt"),
        "calls": units.count(budget.get("calls", 0), "call"),
    }
    shown = {field: form.format(budget[field]) for field, form in words.items() if field in budget}
    declared = ", ".join(text for field, text in shown.items() if field in given)
    derived = ", ".join(text for field, text in shown.items() if field not in given)
    return f"{run['metadata']['name']} may spend {declared}" + (f" (derived: {derived})." if derived else ".")
