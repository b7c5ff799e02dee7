"""The Jobs and pods of each run, as the watches have shown them."""

from collections.abc import Callable

from cachetools import TTLCache

from boundedrun.api.fields import Json
from boundedrun.api.run import BoundedRun
from boundedrun.controller.jobs import labels, pod_status
from boundedrun.kube.client import Kube
from boundedrun.kube.informer import Informer, Key, key_of
from boundedrun.kube.resources import JOBS, PODS

_ENDINGS_KEPT_SECONDS = 600


class Inventory:
    """These are watched outside kopf, which cannot say when its first listing is whole."""

    def __init__(self, kube: Kube, on_change: Callable[[str], None]) -> None:
        self.on_pod: Callable[[Json, bool], None] = lambda raw, gone: None
        self._on_change = on_change
        self._keys: dict[tuple[Informer, str], set[Key]] = {}
        self._endings: TTLCache[str, dict[Key, Json]] = TTLCache(maxsize=10_000, ttl=_ENDINGS_KEPT_SECONDS)
        self._jobs = Informer(kube, JOBS, self._see_job, selector=labels.RUN_UID, slim=pod_status.slim_job)
        self._pods = Informer(kube, PODS, self._see_pod, selector=labels.RUN_UID, slim=pod_status.slim_pod)
        self.informers = [self._jobs, self._pods]

    def job(self, namespace: str, name: str) -> Json | None:
        return self._jobs.objects.get((namespace, name))

    def jobs(self, run: BoundedRun) -> list[Json]:
        return _in_its_namespace(run, self._owned(self._jobs, run))

    def pods(self, run: BoundedRun) -> list[Json]:
        return _in_its_namespace(run, self._owned(self._pods, run))

    def pods_as_they_ended(self, run: BoundedRun) -> list[Json]:
        """Also those that are gone. A pod that is collected after its end must not be taken for evicted."""
        endings = self._endings.get(run.metadata.uid, {})
        return _in_its_namespace(run, self._owned(self._pods, run) | endings)

    def _owned(self, informer: Informer, run: BoundedRun) -> dict[Key, Json]:
        keys = self._keys.get((informer, run.metadata.uid), ())
        return {key: informer.objects[key] for key in keys if key in informer.objects}

    def _see_job(self, raw: Json, gone: bool) -> None:
        self._index(self._jobs, raw, gone)

    def _see_pod(self, raw: Json, gone: bool) -> None:
        # A pod that a new listing misses comes as our own old copy, with no spec and no news of its end.
        if "spec" in raw and raw.get("status", {}).get("phase") in pod_status.FINAL_PHASES:
            uid = raw["metadata"]["labels"][labels.RUN_UID]
            endings = self._endings.get(uid, {})
            if key_of(raw) not in endings:
                self._endings[uid] = endings | {key_of(raw): pod_status.slim_pod(raw)}
        self._index(self._pods, raw, gone)
        self.on_pod(raw, gone)

    def _index(self, informer: Informer, raw: Json, gone: bool) -> None:
        uid = raw["metadata"]["labels"][labels.RUN_UID]
        keys = self._keys.setdefault((informer, uid), set())
        (keys.discard if gone else keys.add)(key_of(raw))
        if not keys:
            del self._keys[informer, uid]
        self._on_change(uid)


def _in_its_namespace(run: BoundedRun, objects: dict[Key, Json]) -> list[Json]:
    return [raw for (namespace, _), raw in objects.items() if namespace == run.metadata.namespace]
