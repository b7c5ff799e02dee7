"""When a run or a batch that has ended is deleted. The volume that it made goes with it."""

from typing import NamedTuple

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import BoundedRun
from boundedrun.core import conditions
from boundedrun.core.budget import ledger

_GITOPS_MARKS = (
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "app.kubernetes.io/instance",  # how Argo CD marked its objects before version 3
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
)


class Retention(NamedTuple):
    """An administrator's defaults, in seconds. None keeps things for ever."""

    succeeded: float | None = None
    exhausted: float | None = None


def expires_at(subject: BoundedRun | BoundedBatch, defaults: Retention) -> float | None:
    """What Argo CD or Flux manages never expires: they would make it again, with a fresh budget."""
    meta, status = subject.metadata, subject.status
    lifetime = _lifetime(subject, defaults)
    ended = conditions.find(status.conditions, status.phase)
    if lifetime is None or ended is None or not subject.is_current or _is_busy(subject):
        return None
    if any(mark in meta.labels or mark in meta.annotations for mark in _GITOPS_MARKS):
        return None
    return max(ended.last_transition_time, status.exhaustion.at if status.exhaustion else 0) + lifetime


def _lifetime(subject: BoundedRun | BoundedBatch, defaults: Retention) -> float | None:
    has_succeeded = subject.status.phase == "Succeeded"
    if isinstance(subject, BoundedRun):
        if has_succeeded and subject.spec.ttl_seconds_after_success is not None:
            return subject.spec.ttl_seconds_after_success
        if subject.spec.parent:  # It holds a result of its batch or parent, and is deleted with that.
            return None
    if has_succeeded:
        return defaults.succeeded
    return defaults.exhausted if subject.status.phase == "Exhausted" else None


def _is_busy(subject: BoundedRun | BoundedBatch) -> bool:
    """Whether it is paused, is still stopping, or has an extension that waits for room."""
    if isinstance(subject, BoundedBatch):
        return bool(subject.status.account.bookings)
    status = subject.status
    return bool(
        status.open_start
        or status.over_quota
        or status.ledger.grants
        or ledger.has_children_under_way(status.ledger)
    )
