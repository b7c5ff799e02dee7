"""`boundedrun delete`: removes runs, with all that they own."""

import click

from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.kube.errors import ignoring


@click.command("delete")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@cluster_options
def command(cluster: Cluster, names: tuple[str, ...]) -> None:
    """Delete runs, with their pods, tokens and the volumes made for them. `stop` keeps all of those.

    If one of the names is unknown, nothing is deleted.
    """
    for run in [runs.get(cluster, name.rpartition("/")[2]) for name in dict.fromkeys(names)]:
        meta = run.metadata
        options = {"propagationPolicy": "Background", "preconditions": {"uid": meta.uid}}
        with ignoring(404):
            cluster.write("DELETE", cluster.runs(meta.name), options)
        click.echo(f"{meta.name} deleted{_losses(run)}")


def _losses(run: BoundedRun) -> str:
    workspace = run.spec.workspace
    return ", with its workspace" if workspace and workspace.size else ""
