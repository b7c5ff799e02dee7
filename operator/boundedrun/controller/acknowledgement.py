"""An acknowledgement silences one exhaustion only, so it is removed when that one is over."""

from boundedrun.api.batch import BoundedBatch
from boundedrun.api.run import ACKNOWLEDGED, BoundedRun
from boundedrun.kube.client import Kube
from boundedrun.kube.resources import Resource


async def renew(
    kube: Kube, resource: Resource, now: BoundedRun | BoundedBatch, before: BoundedRun | BoundedBatch
) -> None:
    meta, limit, earlier = now.metadata, now.status.exhaustion, before.status.exhaustion
    is_same = limit and earlier and (limit.reason, limit.at) == (earlier.reason, earlier.at)
    if ACKNOWLEDGED in meta.annotations and not is_same:
        change = {"metadata": {"annotations": {ACKNOWLEDGED: None}}}
        await kube.patch(resource, meta.namespace, meta.name, change)
