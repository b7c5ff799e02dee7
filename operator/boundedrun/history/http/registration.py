"""Registers the API with the API server, for as long as this process serves it.

While any APIService is down, Kubernetes finishes deleting no namespace. So ours is not part of the chart. The
service makes it once it can answer and removes it as it stops, and after a crash the operator removes it.
"""

import asyncio
import logging
import ssl
import time
from base64 import b64encode

import trustme

from boundedrun.api.fields import Json
from boundedrun.core.backoff import Backoff
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import API_SERVICES, APPLY, HISTORY_API_SERVICE, HISTORY_VERSION, Resource

log = logging.getLogger(__name__)

_CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "clusterroles")
_CHECK_SECONDS = 5
_AFTER_REMOVAL = Backoff(first=5, longest=600)
"""If a firewall keeps the API server from us, namespaces must get their turn between our tries."""


class Registration:
    def __init__(self, kube: Kube, namespace: str, service: str, port: int, owner: str) -> None:
        self._kube, self._owner = kube, owner
        self._service: Json = {"namespace": namespace, "name": service, "port": port}
        # The API server is told of the authority at each start, so no key needs to be kept or renewed.
        self._authority = trustme.CA(organization_name="boundedrun history")

    def server_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert("{name}.{namespace}.svc".format(**self._service)).configure_cert(context)
        return context

    async def keep(self) -> None:
        removals, due_at, is_registered = 0, 0.0, False
        while True:
            try:
                found = await self._kube.get(API_SERVICES, None, HISTORY_API_SERVICE)
                if found and found["spec"].get("caBundle") == self._bundle:
                    removals = 0 if _is_available(found) else removals
                elif is_registered:
                    removals, is_registered = removals + 1, False
                    due_at = time.monotonic() + _AFTER_REMOVAL.after(removals, 0)
                    log.warning("the APIService was removed. Can the API server reach this pod's port?")
                elif time.monotonic() >= due_at:
                    await self._register()
                    is_registered = True
            except ApiError as error:
                log.warning("could not register the APIService: %s", error)
            await asyncio.sleep(_CHECK_SECONDS)

    async def withdraw(self) -> None:
        try:
            found = await self._kube.get(API_SERVICES, None, HISTORY_API_SERVICE)
            if found and found["spec"].get("caBundle") == self._bundle:  # else a successor has taken over
                await self._kube.delete(API_SERVICES, None, HISTORY_API_SERVICE)
        except ApiError as error:
            log.warning("could not remove the APIService: %s", error)

    @property
    def _bundle(self) -> str:
        return b64encode(self._authority.cert_pem.bytes()).decode()

    async def _register(self) -> None:
        metadata: Json = {"name": HISTORY_API_SERVICE}
        # An uninstall takes our rights before it stops us. The garbage collector then removes it instead.
        if self._owner and (role := await self._kube.get(_CLUSTER_ROLES, None, self._owner)):
            kind = {"apiVersion": _CLUSTER_ROLES.api_version, "kind": "ClusterRole"}
            metadata["ownerReferences"] = [kind | {"name": self._owner, "uid": role["metadata"]["uid"]}]
        group, version = HISTORY_VERSION.split("/")
        spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
        body = {"apiVersion": API_SERVICES.api_version, "kind": "APIService", "metadata": metadata}
        body["spec"] = spec | {"service": self._service, "caBundle": self._bundle}
        await self._kube.patch(API_SERVICES, None, HISTORY_API_SERVICE, body, APPLY)


def _is_available(api_service: Json) -> bool:
    return any(each["status"] == "True" for each in api_service.get("status", {}).get("conditions", []))
