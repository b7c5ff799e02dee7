"""`boundedrun ui`: the console, in a browser."""

import signal

import click

from boundedrun.cli.client.cluster import Cluster, cluster_options
from boundedrun.cli.console import server


@click.command("ui")
@click.option(
    "-A", "--all-namespaces", is_flag=True, help="The default, if you may list the runs of every namespace."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Default: any free one."
)
@click.option("--browser/--no-browser", default=True, help="Whether to open it, or only print its address.")
@cluster_options
def command(cluster: Cluster, all_namespaces: bool, port: int, browser: bool) -> None:
    """Serve the console on this machine: what needs you, runs, batches, spend, ladders and quotas.

    It acts with your own Kubernetes rights. It shows every namespace if you may list their runs, and
    else the context's; -n shows one.
    """
    if all_namespaces:
        cluster.given_namespace = None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.serve(cluster, port, browser=browser)
