"""`boundedrun delete`: removes runs, with all that they own."""

import click

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import batches, runs
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.options.or_batch import is_batch
from boundedrun.kube.errors import ignoring


@click.command("delete")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@cluster_options
def command(cluster: Cluster, names: tuple[str, ...]) -> None:
    """Delete runs or batches, with their pods, tokens and the volumes made for them. `stop` keeps those.

    If one of the names is unknown, nothing is deleted.
    """
    for subject in [_find(cluster, name) for name in dict.fromkeys(names)]:
        meta = subject.metadata
        options = {"propagationPolicy": "Background", "preconditions": {"uid": meta.uid}}
        url = cluster.runs(meta.name) if isinstance(subject, BoundedRun) else cluster.batches(meta.name)
        with ignoring(404):
            cluster.write("DELETE", url, options)
        click.echo(f"{meta.name} deleted{_losses(subject)}")


def _find(cluster: Cluster, typed: str) -> BoundedRun | BoundedBatch:
    kind, _, name = typed.rpartition("/")
    return batches.get(cluster, name) if is_batch(cluster, name, kind) else runs.get(cluster, name)


def _losses(subject: BoundedRun | BoundedBatch) -> str:
    if isinstance(subject, BoundedBatch):
        return ", with its items' runs, results and workspaces"
    workspace = subject.spec.workspace
    return ", with its workspace" if workspace and workspace.size else ""
