"""Keeps the latest state of one run or batch at hand."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod

from boundedrun.api.fields import Json
from boundedrun.cli.client import runs
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.list_watch import BlockingListWatch
from boundedrun.cli.errors import Failure
from boundedrun.core.budget import write_pace
from boundedrun.kube.errors import ApiError
from boundedrun.kube.informer import Informer, key_of
from boundedrun.kube.resources import MERGE, RUNS, Resource

_GIVE_UP_SECONDS = 300


class ObjectWatch(ABC):
    """Runs an informer on a thread that ends with the command. Only that thread waits for its requests."""

    def __init__(self, cluster: Cluster, resource: Resource, raw: Json) -> None:
        self._name = raw["metadata"]["name"]
        self._changed = threading.Event()
        self._failure: Failure | None = None
        self.raw = raw
        source = BlockingListWatch(cluster, fieldSelector=f"metadata.name={self._name}")
        self._informer = Informer(
            source, resource, self._on_change, namespace=cluster.namespace, on_failure=self._on_failure
        )
        self._informer.objects[key_of(self.raw)] = self.raw
        threading.Thread(target=self._follow, daemon=True).start()

    def wait(self, seconds: float | None = None) -> None:
        """Waits until the object changes, or the time is up."""
        if self._failure:
            raise self._failure
        self._changed.wait(seconds)
        self._changed.clear()

    def _follow(self) -> None:
        failure = Failure(f"Lost sight of {self._name}.")
        try:
            asyncio.run(self._informer.run())
        except Failure as error:
            failure = error
        finally:
            self._failure = failure
            self._changed.set()

    @abstractmethod
    def _take(self, raw: Json) -> None: ...

    def _on_change(self, raw: Json, gone: bool) -> None:
        self.raw = raw
        self._take(raw)
        if gone:
            raise Failure(f"{self._name} was deleted.")
        self._changed.set()

    def _on_failure(self, error: ApiError) -> None:
        if not (error.transient or error.version_unavailable) or self._informer.silent_for > _GIVE_UP_SECONDS:
            raise Failure(str(error))


class Watch(ObjectWatch):
    def __init__(self, cluster: Cluster, name: str) -> None:
        raw, self._cluster, self._may_annotate = runs.fetch(cluster, name), cluster, True
        self._take(raw)
        super().__init__(cluster, RUNS, raw)

    def _take(self, raw: Json) -> None:
        self.run = runs.parse(raw)
        if self._may_annotate and (annotations := write_pace.to_watch(self.run, time.time())):
            change = {"metadata": {"annotations": annotations}}
            try:
                self._cluster.write("PATCH", self._cluster.runs(self.run.metadata.name), change, MERGE)
            except ApiError as error:  # Someone who may only read the run sees it at the fleet's pace.
                self._may_annotate = error.transient
