"""`boundedrun delete`: removes runs and batches, with all that they own."""

from typing import NamedTuple

import click

from boundedrun.api.fields import Metadata
from boundedrun.cli.client import batches, runs
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.errors import Misuse
from boundedrun.cli.options.or_batch import names_a_batch
from boundedrun.kube.errors import ignoring


class _Target(NamedTuple):
    url: str
    metadata: Metadata
    goes_with_it: str


@click.command("delete")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@cluster_options
def command(cluster: Cluster, names: tuple[str, ...]) -> None:
    """Delete runs or batches, with their pods, tokens and the volumes made for them. `stop` keeps those.

    If a run and a batch have one name, that name means the run, and batch/NAME the batch.
    If one of the names is unknown, nothing is deleted.
    """
    for target in [_find(cluster, name) for name in dict.fromkeys(names)]:
        options = {"propagationPolicy": "Background", "preconditions": {"uid": target.metadata.uid}}
        with ignoring(404):
            cluster.write("DELETE", target.url, options)
        click.echo(f"{target.metadata.name} deleted{target.goes_with_it}")


def _find(cluster: Cluster, typed: str) -> _Target:
    kind, _, name = typed.rpartition("/")
    if not name:
        raise Misuse("A NAME is empty.")
    if names_a_batch(kind) or (not cluster.has(cluster.runs(name)) and cluster.has(cluster.batches(name))):
        return _Target(cluster.batches(name), batches.get(cluster, name).metadata, ", with its items")
    run = runs.get(cluster, name)
    has_own_volume = run.spec.workspace and run.spec.workspace.size
    return _Target(cluster.runs(name), run.metadata, ", with its workspace" if has_own_volume else "")
