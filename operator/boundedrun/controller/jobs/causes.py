"""What only Events can tell: why a pod does not start, and whether one that is gone was killed."""

import re
from contextlib import suppress

from boundedrun.api.fields import Json
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import EVENTS

EVENTS_LAST_SECONDS = 3000
"""The API server keeps an Event for an hour by default."""

_LASTING = re.compile(
    r"violates PodSecurity"
    r"| is invalid: "
    r"|denied (the )?request"  # by a webhook or a ValidatingAdmissionPolicy
    r"|(maximum|minimum) \S+ usage per (Container|Pod) is"  # by a LimitRange
    r"|failed quota: \S+ must specify"
)
_FULL = re.compile(r"exceeded (\w+ )?quota")
_NO_NODE = re.compile(r"^Unschedulable(?!.*(?i:PersistentVolumeClaim))")
_GENERATED_PREFIX = 58
"""A pod's name begins with at most this much of its Job's."""


def is_lasting(refusal: str) -> bool:
    """Whether admission would refuse the same object again. A full quota or a missing account can pass."""
    return bool(_LASTING.search(refusal)) and not _FULL.search(refusal)


def is_lack_of_room(cause: str) -> bool:
    """Whether a pod waits for a node or a ResourceQuota. A missing volume also makes one unschedulable."""
    return bool(_NO_NODE.search(cause) or _FULL.search(cause))


async def last_warning(kube: Kube, raw: Json) -> str | None:
    """A pod refused by admission, or a volume that will not mount, shows nowhere but in Events."""
    selector = f"involvedObject.uid={raw['metadata']['uid']},type=Warning"
    with suppress(ApiError):
        if events := await kube.list(EVENTS, raw["metadata"]["namespace"], fieldSelector=selector):
            last = max(events, key=lambda event: int(event["metadata"]["resourceVersion"]))
            return f"{last.get('reason')}: {last.get('message')}"
    return None


async def was_killed(kube: Kube, job: Json, pod: str | None) -> bool:
    """Whether a kubelet stopped the main container of this pod, or else of any of the Job's pods."""
    prefix = pod or f"{job['metadata']['name']}-"[:_GENERATED_PREFIX]
    selector = f"reason=Killing,involvedObject.fieldPath=spec.containers{{{job['main']}}}"
    events = await kube.list(EVENTS, job["metadata"]["namespace"], fieldSelector=selector)
    return any(event["involvedObject"].get("name", "").startswith(prefix) for event in events)
