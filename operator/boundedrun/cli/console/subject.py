"""The run that a page is about. One that was deleted is read from the history."""

import time
from dataclasses import dataclass, replace

from flask import request

from boundedrun.api.fields import Json, parse_time
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.history import HistoryAway
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.console import fleet, rows


@dataclass(frozen=True)
class Subject:
    cluster: Cluster
    run: BoundedRun
    row: rows.Row
    deleted_at: str | None = None

    @property
    def identity(self) -> tuple[str, str, str]:
        """As the history's methods take it."""
        return self.row.namespace, self.row.name, self.row.uid


def find(namespace: str, name: str) -> Subject:
    known, uid = fleet.current(), request.args.get("uid", "")
    cluster = known.within(namespace)
    try:
        run = runs.parse(cluster.get(cluster.runs(name)))
        if uid in ("", run.metadata.uid):
            return Subject(cluster, run, rows.of_run(run, time.time()))
    except NotFound:
        pass
    missing = NotFound(404, f"The namespace {namespace} has no run named {name}, and the history has none.")
    try:
        record: Json = known.history.run(namespace, name, uid)
    except NotFound:
        raise missing from None
    except HistoryAway:
        raise NotFound(404, f"The namespace {namespace} has no run named {name}.") from None
    if record["run"] is None:
        raise missing
    run, gone_at = runs.parse(record["run"]), record["deletedAt"] or record["activeAt"]
    row = rows.of_run(run, parse_time(gone_at))
    return Subject(
        cluster, run, replace(row, ticking_since=None, paused_until=None, suggestion=None), gone_at
    )
