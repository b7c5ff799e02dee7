"""Removes the history's APIService when it is down, since Kubernetes deletes no namespace meanwhile."""

import asyncio
import logging
import time

from boundedrun.api.fields import Json, parse_time
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import API_SERVICES, HISTORY_API_SERVICE

log = logging.getLogger(__name__)

_CHECK_SECONDS = 10
_PATIENCE_SECONDS = 20
"""A new one is down until its pod has passed a readiness probe."""


async def remove_when_down(kube: Kube) -> None:
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        try:
            found = await kube.get(API_SERVICES, None, HISTORY_API_SERVICE)
            if found and (why := _lasting_fault(found, time.time())):
                log.warning("removing the history's APIService, so that namespaces can be deleted: %s", why)
                unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
                await kube.delete(API_SERVICES, None, HISTORY_API_SERVICE, preconditions=unchanged)
        except ApiError as error:
            log.warning("could not check the history's APIService: %s", error)


def _lasting_fault(api_service: Json, now: float) -> str | None:
    for condition in api_service.get("status", {}).get("conditions", []):
        since = parse_time(condition["lastTransitionTime"])
        if condition["status"] != "True" and now - since >= _PATIENCE_SECONDS:
            return str(condition.get("message") or condition.get("reason"))
    return None
