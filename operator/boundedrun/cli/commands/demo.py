"""`boundedrun demo`: the main job, end to end, with no cluster and no keys."""

import logging
import signal
import tempfile
from pathlib import Path

import click

from boundedrun.dev.control_plane import programs
from boundedrun.dev.demo import story


@click.command("demo")
def command() -> None:
    """Watch a budget hold, on an embedded cluster and a simulated provider.

    An agent with no checkpoint code loses its top model, runs out of budget, is extended, and finishes.
    """
    logging.basicConfig(format="%(message)s")
    programs.log.setLevel(logging.INFO)  # The first download takes a moment.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="boundedrun-demo-") as folder:
        story.tell(Path(folder))
