"""Waits for a run or a batch to end, for as long as the user allows."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.watch import ObjectWatch
from boundedrun.cli.errors import TimedOut

T = TypeVar("T", BoundedRun, BoundedBatch)


def until(
    has_ended: Callable[[T], bool],
    latest: Callable[[], T],
    watch: ObjectWatch,
    cluster: Cluster,
    timeout: float | None,
) -> T:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while not has_ended(subject := latest()):
        if (left := deadline - time.monotonic()) <= 0:
            name = subject.metadata.name
            state = subject.status.phase if subject.is_current else "waiting for the operator"
            raise TimedOut(f"{name} is still {state}. See `{cluster.command('status', name)}`.")
        watch.wait(min(left, 60))
    return subject
