"""What the pods of a run wrote."""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass

from boundedrun.api.fields import GROUP, Json
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import Cluster, path
from boundedrun.cli.client.connection import ApiFailure
from boundedrun.cli.client.transport import NotFound
from boundedrun.cli.views import colours
from boundedrun.core.backoff import Backoff
from boundedrun.kube.resources import PODS

_RECONNECT = Backoff(first=0.5, longest=15)
_MAX_RECONNECTS = 25  # about five minutes


@dataclass
class PodLog:
    cluster: Cluster
    url: str
    container: str
    seen: int = 0
    """How many of its bytes have been followed, or are to be skipped."""

    def read(self, tail: int | None = None) -> Iterator[str]:
        pieces = self._pieces(**{} if tail is None else {"tailLines": str(tail)})
        return map(colours.for_stdout(), map(_text, pieces))

    def follow(self, tail: int | None = None) -> Iterator[str]:
        """Yields output until the container ends. After a broken connection, no line is repeated."""
        if tail is not None:
            self.seen = self.size() - self.size(tailLines=str(tail))
        failures, make_safe = 0, colours.for_stdout()
        while True:
            try:
                position = 0
                for piece in self._pieces(follow="true"):
                    position += len(piece)
                    if position > self.seen:
                        yield make_safe(_text(piece[self.seen - position :]))
                        self.seen, failures = position, 0
                if "running" not in _state(self.cluster.get(self.url), self.container):
                    return
            except NotFound:
                return
            except ApiFailure as error:
                if not error.transient or failures >= _MAX_RECONNECTS:
                    raise
                failures += 1
            time.sleep(_RECONNECT.after(failures + 1, random.random()))

    def size(self, **query: str) -> int:
        return sum(map(len, self._pieces(**query)))

    def _pieces(self, **query: str) -> Iterator[bytes]:
        return self.cluster.transport.lines(f"{self.url}/log", None, container=self.container, **query)


def find(
    cluster: Cluster, run: BoundedRun, start: int, part: str, container: str | None = None
) -> PodLog | None:
    """None until the container has started, and once its pod is gone.

    If an init container failed, the main one never starts, and the cause is in that init container's log.
    """
    labels = {"run-uid": run.metadata.uid, "start": start, "part": part}
    selector = ",".join(f"{GROUP}/{label}={value}" for label, value in labels.items())
    pods = cluster.items(path(PODS, cluster.namespace), labelSelector=selector)
    # A check that was evicted is run again, so the newest pod is the one that counts.
    for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True):
        names = [each["name"] for each in pod["spec"]["containers"]]
        url = path(PODS, cluster.namespace, pod["metadata"]["name"])
        main = "agent" if "agent" in names else names[0]
        if container or _state(pod, main).keys() & {"running", "terminated"}:
            return PodLog(cluster, url, container or main)
        for init in pod["spec"].get("initContainers", []):
            is_sidecar = init.get("restartPolicy") == "Always"
            if not is_sidecar and _state(pod, init["name"]).get("terminated", {}).get("exitCode"):
                return PodLog(cluster, url, init["name"])
    return None


def _state(pod: Json, container: str) -> Json:
    statuses = [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]
    return next((status["state"] for status in statuses if status["name"] == container), {})


def _text(piece: bytes) -> str:
    return piece.decode(errors="replace")
