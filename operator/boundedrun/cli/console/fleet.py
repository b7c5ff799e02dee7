"""What the console knows of the cluster, and what the user may do there."""

import copy
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache, TTLCache
from flask import current_app

from boundedrun.api.fields import GROUP
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.quota import BudgetQuota
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.history import History
from boundedrun.cli.client.transport import Transport
from boundedrun.cli.console import rows
from boundedrun.cli.console.mirror import Mirror
from boundedrun.cli.errors import Failure
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import BATCHES, LADDERS, QUOTAS, RUNS

T = TypeVar("T")

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_FRESH_SECONDS, _PATIENCE_SECONDS = 10, 0.3


class Fleet:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.history = cluster, History(cluster)
        self.context = cluster.transport.context
        self._lock = threading.Lock()
        self._asked: TTLCache[Hashable, bool] = TTLCache(1024, _FRESH_SECONDS)
        self._answers: LRUCache[Hashable, Any] = LRUCache(1024)
        self._reloads: TTLCache[str, bool] = TTLCache(1, _FRESH_SECONDS)
        scope = {"namespace": cluster.given_namespace or "", "fallback": cluster.namespace}
        self.runs = Mirror(cluster, RUNS, rows.read_run, self._reconnect, **scope)
        self.batches = Mirror(cluster, BATCHES, rows.read_batch, self._reconnect, **scope)
        self.quotas = Mirror(cluster, QUOTAS, BudgetQuota.model_validate, self._reconnect, **scope)
        self.ladders = Mirror(cluster, LADDERS, FleetLadder.model_validate, self._reconnect)

    def within(self, namespace: str) -> Cluster:
        """The same connection, as `-n NAMESPACE` would give it to a verb."""
        cluster = copy.copy(self.cluster)
        cluster.given_namespace = namespace
        return cluster

    def may_edit(self, kind: str, namespace: str) -> bool:
        """Decides only whether buttons are shown. The API server judges each edit."""
        return self.recent(("patch", kind, namespace), partial(self._review, kind, namespace)) is not False

    def recent(self, key: Hashable, ask: Callable[[], T]) -> T | Failure | None:
        """The latest answer to a question that must not hold a page up. None until there is a first."""
        with self._lock:
            if is_due := key not in self._asked:
                self._asked[key] = True
        if is_due:
            asking = threading.Thread(target=self._answer, args=(key, ask), daemon=True)
            asking.start()
            asking.join(_PATIENCE_SECONDS)
        with self._lock:
            answer: T | Failure | None = self._answers.get(key)
        return answer

    def _answer(self, key: Hashable, ask: Callable[[], object]) -> None:
        try:
            answer = ask()
        except Failure as error:
            answer = error
        with self._lock:
            self._answers[key] = answer

    def _review(self, kind: str, namespace: str) -> bool:
        what = {"verb": "patch", "group": GROUP, "resource": f"bounded{kind}", "namespace": namespace}
        review = self.cluster.write("POST", _REVIEWS, {"spec": {"resourceAttributes": what}})
        return bool(review["status"]["allowed"])

    def _reconnect(self, error: ApiError) -> None:
        """Reads the kubeconfig again, since a new login or a restarted embedded cluster changes it.

        The context stays the one that the console began with, whatever has become the current one.
        """
        with self._lock:
            if error.status not in (0, 401) or self.cluster.local or self._reloads:
                return
            self._reloads["recently"] = True
        with suppress(Failure):
            self.cluster.transport = Transport(self.cluster.kubeconfig, self.context or None)


def current() -> Fleet:
    fleet: Fleet = current_app.extensions["fleet"]
    return fleet
