"""The ends of logs that the history has kept, for when a pod is gone."""

import re

from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.history import History, HistoryAway
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.views import colours
from boundedrun.cli.views.output import note


def find(
    cluster: Cluster, name: str, uid: str, start: int | None, part: str, tail: int | None
) -> list[str] | None:
    """The lines, safe to print. With no start, those of the latest that has a log."""
    try:
        log = History(cluster).log(cluster.namespace, name, uid, start, part)
    except (NotFound, HistoryAway):
        return None
    note(f"The pod of start {log['start']} is gone. This is the end of its log, as it was at {log['at']}.")
    lines = [*map(colours.for_stdout(), re.findall(r"[^\n]*\n|[^\n]+", log["text"]))]
    return lines if tail is None else lines[max(len(lines) - tail, 0) :]
