"""`boundedrun demo`: the main job, end to end, with no cluster and no keys."""

import logging
import signal
import tempfile
from pathlib import Path

import click

from boundedrun.dev.control_plane import programs
from boundedrun.dev.demo import story


@click.command("demo")
@click.option("--ui", is_flag=True, help="Open the console on a fleet of runs instead, until Ctrl-C.")
@click.option("--browser/--no-browser", default=True, help="With --ui: open it, or only print its address.")
def command(ui: bool, browser: bool) -> None:
    """Watch a budget hold, on an embedded cluster and a simulated provider.

    An agent with no checkpoint code loses its top model, runs out of budget, is extended, and finishes.
    """
    logging.basicConfig(format="%(message)s")
    programs.log.setLevel(logging.INFO)  # The first download takes a moment.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="boundedrun-demo-") as folder:
        if ui:
            _show_a_fleet(Path(folder), browser)
        else:
            story.tell(Path(folder))


def _show_a_fleet(folder: Path, browser: bool) -> None:
    from boundedrun.cli.client.cluster import Cluster
    from boundedrun.cli.console import server
    from boundedrun.dev.demo import fleet

    click.echo("Starting an embedded cluster, a simulated provider and three teams' runs.", err=True)
    with fleet.running(folder) as cluster:
        server.serve(Cluster(None, None, str(cluster.kubeconfig), local=False), 0, browser=browser)
