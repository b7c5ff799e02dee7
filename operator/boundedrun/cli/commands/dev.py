"""`boundedrun dev`: the embedded cluster, in the foreground."""

import asyncio
import logging
import shlex
import signal
from pathlib import Path

import click

from boundedrun.dev import embedded
from boundedrun.dev.handle import DevCluster
from boundedrun.dev.host.home import default_dir


@click.command("dev")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=default_dir,
    show_default="~/.local/state/boundedrun",
    help="Where the cluster keeps its state. Runs survive a stop.",
)
@click.option(
    "-f",
    "--filename",
    "files",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="A manifest, or a folder of them, to apply once the cluster is up. May be repeated.",
)
@click.option(
    "--gateways", type=click.IntRange(0, 32), default=1, show_default=True, help="Gateway replicas."
)
@click.option("--operator/--no-operator", default=True, help="Leave the operator out, to run your own.")
@click.option("--history/--no-history", default=True, help="Leave the history service out.")
@click.option(
    "--unsafe-no-fsync", is_flag=True, help="For tests: faster, but a power cut can corrupt the state."
)
def command(
    folder: Path, files: tuple[Path, ...], gateways: int, operator: bool, history: bool, unsafe_no_fsync: bool
) -> None:
    """Run an embedded cluster with the operator and gateway.

    It needs no Docker and no root. Pods run as your own processes:
    images are ignored and nothing is sandboxed.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("boundedrun.dev").setLevel(logging.INFO)
    logging.getLogger("boundedrun.kube").setLevel(logging.ERROR)  # a restart is reported once, by name
    options = embedded.Options(
        folder, gateways, manifests=files, operator=operator, history=history, fsync=not unsafe_no_fsync
    )
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    embedded.run_until_signal(_serve(options), signal.SIGINT, *([] if under_nohup else [signal.SIGHUP]))


async def _serve(options: embedded.Options) -> None:
    async with embedded.start(options) as cluster:
        click.echo(_welcome(cluster))
        await asyncio.Future()


def _welcome(cluster: DevCluster) -> str:
    return f"""\
The cluster is ready. In another terminal:

  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}
  export PATH="$PATH":{shlex.quote(str(cluster.kubectl.parent))}
  kubectl get boundedruns

Pods run as your own processes: images are ignored and nothing is sandboxed.
Logs are in {cluster.dir / "logs"}. Ctrl-C stops everything."""
