"""The steps from a started program to a ready one. Each is tried until it answers True."""

import asyncio

import aiohttp

from boundedrun.api import crds
from boundedrun.api.fields import EXTERNAL_URL, Json
from boundedrun.dev.control_plane.components import NAMESPACE
from boundedrun.dev.errors import DevError
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import APPLY, NAMESPACES, SERVICES, Resource

DEFINITIONS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
SERVICE_ACCOUNTS = Resource("v1", "serviceaccounts")
# These two hooks sleep for a second before they begin. The operator and gateways can start meanwhile.
SERVING = (
    "/readyz?exclude=poststarthook/rbac/bootstrap-roles"
    "&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"
)


async def install(kube: Kube) -> bool:
    """Put our resources and namespace in place, once the API server is up."""
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    try:
        await kube.send("GET", SERVING)
        await _apply(kube, NAMESPACES, namespace)
        await asyncio.gather(*(_apply(kube, DEFINITIONS, each) for each in crds.definitions()))
    except ApiError as error:
        if error.transient:
            return False
        raise DevError(f"The API server refused boundedrun's resource definitions: {error}") from error
    return True


async def serves_our_kinds(kube: Kube) -> bool:
    """This only reads, since each apply of a definition makes the API server compile all its rules."""
    names = map(crds.name_of, crds.KINDS)
    try:
        stored = await asyncio.gather(*(kube.get(DEFINITIONS, None, name) for name in names))
    except ApiError:
        return False
    return all(each and _is_established(each) for each in stored)


async def publish_gateway(kube: Kube, url: str) -> None:
    """A Service may not point at loopback, so this one only says where the gateway is, for `wrap`."""
    metadata = {"name": "boundedrun-gateway", "annotations": {EXTERNAL_URL: url}}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}}
    await kube.patch(SERVICES, NAMESPACE, "boundedrun-gateway", service, APPLY)


async def is_healthy(kube: Kube) -> bool:
    try:
        await kube.send("GET", "/readyz")
    except ApiError:
        return False
    return True


async def admits_pods(kube: Kube) -> bool:
    """The API server refuses pods until the controller manager has given their namespace an account."""
    try:
        return await kube.get(SERVICE_ACCOUNTS, "default", "default") is not None
    except ApiError:
        return False


async def is_ready(url: str) -> bool:
    try:
        async with aiohttp.request("GET", f"{url}/readyz", timeout=aiohttp.ClientTimeout(total=5)) as answer:
            return answer.ok
    except (aiohttp.ClientError, TimeoutError):
        return False


async def _apply(kube: Kube, resource: Resource, body: Json) -> Json:
    return await kube.patch(resource, None, body["metadata"]["name"], body, APPLY)


def _is_established(definition: Json) -> bool:
    conditions = definition["status"].get("conditions") or []
    return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)
