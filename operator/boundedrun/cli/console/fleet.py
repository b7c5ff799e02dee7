"""What the console knows of the cluster, and what the user may do there."""

import copy
import math
import threading
import time
from contextlib import suppress
from functools import partial

from flask import current_app

from boundedrun.api.fields import GROUP
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.quota import BudgetQuota
from boundedrun.cli.client.cluster import Cluster
from boundedrun.cli.client.history import History
from boundedrun.cli.client.transport import Transport
from boundedrun.cli.console import rows
from boundedrun.cli.console.mirror import Mirror
from boundedrun.cli.console.recent import Recent
from boundedrun.cli.errors import Failure
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import BATCHES, LADDERS, QUOTAS, RUNS

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_RELOAD_SECONDS = 5


class Fleet:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.history = cluster, History(cluster)
        self.context = cluster.transport.context
        self._lock = threading.Lock()
        self._reloaded_at = -math.inf
        self.recent = Recent()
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
        review = partial(self._review, kind, namespace)
        return self.recent.answer((kind, namespace), review, every=30, patience=0.1) is not False

    def _review(self, kind: str, namespace: str) -> bool:
        what = {"verb": "patch", "group": GROUP, "resource": f"bounded{kind}", "namespace": namespace}
        review = self.cluster.write("POST", _REVIEWS, {"spec": {"resourceAttributes": what}})
        return bool(review["status"]["allowed"])

    def _reconnect(self, error: ApiError) -> None:
        """Reads the kubeconfig again, since a new login or a restarted embedded cluster changes it.

        The context stays the one that the console began with, whatever has become the current one.
        """
        with self._lock:
            is_due = time.monotonic() - self._reloaded_at > _RELOAD_SECONDS
            if error.status not in (0, 401) or self.cluster.local or not is_due:
                return
            self._reloaded_at = time.monotonic()
        with suppress(Failure):
            self.cluster.transport = Transport(self.cluster.kubeconfig, self.context or None)


def current() -> Fleet:
    fleet: Fleet = current_app.extensions["fleet"]
    return fleet
