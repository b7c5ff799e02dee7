"""Runs a section where other people's programs can reach no host but this one."""

import asyncio
import sys

from benchmarks import ROOT
from boundedrun.dev.control_plane import programs


def command(module: str, *arguments: str) -> list:
    """For a network namespace with only loopback. The control plane is fetched first, while it can be."""
    asyncio.run(programs.fetch())
    return [ROOT / "tests/clients/offline.sh", sys.executable, "-m", module, *arguments]
