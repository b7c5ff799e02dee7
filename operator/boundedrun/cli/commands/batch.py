"""`boundedrun batch`: from a file of tasks and a total to a followed batch, in one line."""

import os
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from boundedrun.api.batch import MAX_ITEMS, MAX_PARALLELISM, BatchItem
from boundedrun.api.fields import Json
from boundedrun.cli.batches import adding, copy_folder, local, new_batch, storage, verbs
from boundedrun.cli.batches.follow import follow_to_the_end
from boundedrun.cli.client.batches import BatchWatch
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.commands import run as run_verb
from boundedrun.cli.errors import Failure, Misuse
from boundedrun.cli.files import manifests
from boundedrun.cli.files.text import read_text
from boundedrun.cli.local.ladders import LocalLadder
from boundedrun.cli.options import amounts, hidden_keys
from boundedrun.cli.options.command import CommandAfterDashes
from boundedrun.cli.options.pause import duration
from boundedrun.cli.options.pod_flags import PodFlags
from boundedrun.cli.steering import creation, new_run
from boundedrun.cli.steering.new_run import Flags
from boundedrun.cli.views.output import emit, note, output_option
from boundedrun.core.run.size import stored_bytes
from boundedrun.kube.errors import ignoring

_WITH_ADD = ("name", "files", "add", "namespace", "context", "kubeconfig", "local")
_LADDER = re.compile(r"""(?m)(^|[{,\s]")kind"?: *["']?FleetLadder\b""")


@click.command("batch", cls=CommandAfterDashes)
@click.argument("name", metavar="NAME -- COMMAND...")
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Tasks: CSV, JSON Lines, YAML or one goal a line. With --local, the ladder too. May be repeated.",
)
@click.option("--cost", type=amounts.dollars, metavar="DOLLARS", help="For all items together.")
@click.option("--tokens", type=amounts.tokens, metavar="COUNT", help="For all items together.")
@click.option("--time", type=amounts.milliseconds, metavar="DURATION", help="For the batch, by the clock.")
@click.option("--calls", type=amounts.whole, metavar="COUNT", help="For all items together.")
@click.option(
    "--each-cost", type=amounts.dollars, metavar="DOLLARS", help="Default: up to three equal shares."
)
@click.option("--each-tokens", type=amounts.tokens, metavar="COUNT", help="For each item.")
@click.option("--each-time", type=amounts.milliseconds, metavar="DURATION", help="For each item.")
@click.option("--each-calls", type=amounts.whole, metavar="COUNT", help="For each item.")
@click.option("--attempts", "each_attempts", type=amounts.whole, metavar="COUNT", help="For each item.")
@click.option(
    "--parallel", type=click.IntRange(1, MAX_PARALLELISM), default=4, metavar="COUNT", help="Default: 4."
)
@click.option(
    "--stop-after",
    type=click.IntRange(0, MAX_ITEMS),
    metavar="COUNT",
    help="Stop when so many items have failed alike and none has succeeded. Default: 5. 0 never stops.",
)
@click.option("--add", is_flag=True, help="Add the tasks to the batch NAME, leaving out those that it has.")
@click.option("--goal", help="What every item is told, before its own goal.")
@click.option(
    "--pause", type=duration, metavar="DURATION", help="How long an exhausted item waits. Default: 0."
)
@click.option("-d", "--detach", is_flag=True, help="Make the batch, print its name, and do not follow it.")
@output_option()
@cluster_options
def command(cluster: Cluster, files: tuple[str, ...], add: bool, **given: Any) -> None:
    """Run COMMAND once for each task, a few at a time, under one total.

    \b
      boundedrun batch backlog -f tasks.csv --cost 20 --each-cost 1 --image my-agent:1 -- ./agent
      boundedrun batch backlog -f tasks.csv --cost 20 --local -f ladder.yaml --agent claude-code

    An item reads its goal from the file $BOUNDEDRUN_BRIEF, and the task's other fields from variables.
    With --local, each works in its own copy of the current folder.

    Exits 0 if every item succeeds, 3 if the batch is exhausted and 4 if it is stopped.
    """
    ladder_files = [file for file in files if file != "-" and _is_ladder(file)]
    if not (task_files := [file for file in files if file not in ladder_files]):
        raise Misuse("Give the tasks with -f FILE.")
    if add:
        _refuse_flags_beside_add(given["argv"])
        verbs.carry_on(
            cluster, adding.add(cluster, given["name"], storage.read(task_files, "")), follow=False
        )
    else:
        _make(cluster, storage.read(task_files, given["goal"] or ""), ladder_files, **given)


# Whatever `run` can say about a run, `batch` can say about its items.
_OWN_FLAGS = {flag for param in command.params for flag in param.opts}
command.params += [param for param in run_verb.command.params if not _OWN_FLAGS.intersection(param.opts)]


def _is_ladder(file: str) -> bool:
    """A pipe is not looked into, since it can be read only once."""
    may_be = Path(file).is_file() and Path(file).suffix.lower() in ("", ".yaml", ".yml", ".json")
    return may_be and bool(_LADDER.search(read_text(file)))


def _refuse_flags_beside_add(argv: list[str]) -> None:
    ctx = click.get_current_context()
    given = [
        p for p in ctx.command.params if ctx.get_parameter_source(str(p.name)) is ParameterSource.COMMANDLINE
    ]
    if extra := [p.opts[-1] for p in given if p.name not in _WITH_ADD] + ["COMMAND"] * bool(argv):
        raise Misuse(f"New items run as the batch's others do. Leave out {', '.join(extra)}.")


def _make(
    cluster: Cluster,
    items: list[BatchItem],
    ladder_files: list[str],
    keys: dict[str, str],
    parallel: int,
    stop_after: int | None,
    detach: bool,
    dry_run: bool,
    output: str | None,
    **given: Any,
) -> None:
    plan = new_batch.Plan(_amounts(given, ""), _amounts(given, "each_"), len(items), parallel)
    pod = PodFlags(**{field.name: given.pop(field.name) for field in fields(PodFlags)})
    flags, follows = Flags(**given, pod=pod), not (detach or (output and not dry_run))
    if cluster.local and flags.ladder and Path(flags.ladder).is_file():
        ladder_files, flags = [*ladder_files, flags.ladder], replace(flags, ladder=None)
    _check(cluster, flags, plan, items, ladder_files, keys, follows)
    each, ladder = plan.item_amounts(), None
    if cluster.local:
        ladder = LocalLadder.read(ladder_files[0], keys, flags.ladder)
        for item in items:
            hidden_keys.refuse_keys(item.env, os.environ, ladder.variables())
        paths = local.paths_to_copy()
        run = creation.checked(local.item_run(flags, each, ladder, paths), cluster)
    else:
        run = (run_verb.on_a_cluster if dry_run else run_verb.fitted_to_the_namespace)(cluster, flags, each)
    batch, listed = plan.manifest(run, stop_after), storage.inline(items)
    maps = storage.config_maps(str(flags.name), items) if stored_bytes(listed) > storage.INLINE_BYTES else []
    batch["spec"] |= {"itemsFrom": storage.sources(maps)} if maps else {"items": listed}
    if problems := manifests.problems(batch):
        raise Misuse(f"This batch would be refused: {problems[0].field} {problems[0].message}.")
    if dry_run:
        for each_map in maps if cluster.given_namespace else ():
            each_map["metadata"]["namespace"] = cluster.given_namespace
        emit(
            {"apiVersion": "v1", "kind": "List", "items": [*maps, batch]} if maps else batch, output or "yaml"
        )
        return

    if ladder:
        local.check_room(paths, len(items))
        secrets, cluster.may_create = ladder.keys(run["spec"]["roles"]), True
        ladder.install(cluster, secrets)
    made = _create(cluster, batch, maps)
    _announce(made, items, is_local=cluster.local)
    if output:
        emit(made, output)
    elif detach:
        click.echo(flags.name)
    else:
        follow_to_the_end(cluster, BatchWatch(cluster, made["metadata"]["name"]))


def _amounts(given: dict[str, Any], prefix: str) -> dict[str, int]:
    found = {
        field: given.pop(prefix + flag.removeprefix("--"), None) for field, flag in amounts.FLAGS.items()
    }
    return {field: amount for field, amount in found.items() if amount is not None}


def _check(
    cluster: Cluster,
    flags: Flags,
    plan: new_batch.Plan,
    items: list[BatchItem],
    ladder_files: list[str],
    keys: dict[str, str],
    follows: bool,
) -> None:
    if "costUSD" not in plan.total:
        raise Misuse(
            "A batch needs a total. --cost DOLLARS is enough; for free models, --cost 0 --tokens COUNT."
        )
    new_run.check_budget({**plan.each, **plan.total})
    if len(ladder_files) > 1 or (ladder_files and not cluster.local):
        raise Misuse(f"{ladder_files[-1]} holds a ladder. --local takes one, and a cluster has its own.")
    with_a_goal = replace(flags, goal=flags.goal or min(item.goal for item in items))
    run_verb.check(with_a_goal, cluster.local, bool(ladder_files), bool(keys), follows, has_manifest=False)


def _create(cluster: Cluster, batch: Json, maps: list[Json]) -> Json:
    name = batch["metadata"]["name"]
    if cluster.has(cluster.runs(name)):
        raise Failure(
            f"There is a run called {name}. Choose another name, so that the verbs can tell them apart."
        )
    with storage.stored(cluster, maps) as give:
        made = None
        with ignoring(409):
            made = cluster.write("POST", cluster.batches(), batch)
        if made is None:
            raise Failure(f"{name} exists. Choose another name, or give it these tasks with --add.")
        give(name, made["metadata"]["uid"])
    return made


def _announce(batch: Json, items: list[BatchItem], *, is_local: bool) -> None:
    note(new_batch.announcement(batch, len(items)))
    if variables := dict.fromkeys(name for item in items for name in item.env):
        note(f"Each item has its task's fields in variables: {', '.join(list(variables)[:20])}.")
    if is_local:
        folder = f"{copy_folder.OURS}/{batch['metadata']['name']}"
        note(f"Each item works in its own copy of this folder, which {folder}/ITEM links to.")
