"""Deletes a run or a batch once its time is up."""

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.core import retention
from boundedrun.core.retention import Retention
from boundedrun.core.start.facts import Clock
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ignoring
from boundedrun.kube.resources import BATCHES, RUNS


class Expiry:
    def __init__(self, kube: Kube, defaults: Retention) -> None:
        self._kube, self._defaults = kube, defaults

    async def follow(self, subject: BoundedRun | BoundedBatch, clock: Clock) -> None:
        """An edit that comes just in time, such as an extension, wins: it leads to another pass."""
        expires_at, meta = retention.expires_at(subject, self._defaults), subject.metadata
        if expires_at is not None and clock.passed(expires_at):
            resource = RUNS if isinstance(subject, BoundedRun) else BATCHES
            unchanged = {"uid": meta.uid, "resourceVersion": meta.resource_version}
            with ignoring(409):
                await self._kube.delete(resource, meta.namespace, meta.name, preconditions=unchanged)
