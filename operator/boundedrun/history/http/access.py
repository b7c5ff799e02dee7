"""Who is asking, and whether Kubernetes lets them.

The API server authenticates every request, whatever the kind of credential, and passes it on under its own
client certificate with the user's name in headers. What that user may read is then asked of the API server.
"""

import ssl
from dataclasses import dataclass
from typing import NamedTuple, Self
from urllib.parse import unquote

import orjson
from aiohttp import web
from cachetools import TTLCache

from boundedrun.api.fields import GROUP, Json, parse_time
from boundedrun.history.store.queries import Scope
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import CONFIG_MAPS, NAMESPACES, Resource

_REVIEWS = Resource("authorization.k8s.io/v1", "subjectaccessreviews")
_ALLOWED_FOR_SECONDS = 5


class Refused(Exception):
    """It is sent as a Status, as the API server's own refusals are."""

    def __init__(self, status: int, message: str, name: str = "") -> None:
        super().__init__(message)
        self.status, self.name = status, name


class User(NamedTuple):
    name: str
    groups: tuple[str, ...]
    extra: tuple[tuple[str, str], ...]


class Right(NamedTuple):
    verb: str
    group: str
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource = "/".join(filter(None, [self.resource, self.subresource]))
        where = f'in the namespace "{self.namespace}"' if self.namespace else "at the cluster scope"
        return f'{self.verb} resource "{resource}" in API group "{self.group}" {where}'


LIST_RUNS = Right("list", GROUP, "boundedruns")
GET_RUN = Right("get", GROUP, "boundedruns")
GET_TRANSCRIPT = Right("get", GROUP, "boundedruns", "transcript")
GET_LOGS = Right("get", "", "pods", "log")
WRITE_RECORDS = Right("update", GROUP, "boundedruns", "status")
"""Whoever may write every ledger may write the history. That is the operator and the gateways."""


@dataclass(frozen=True)
class FrontProxy:
    """How the API server identifies itself and its users to the APIs that extend it."""

    authority: str
    names: list[str]
    user_headers: list[str]
    group_headers: list[str]
    extra_prefixes: list[str]

    @classmethod
    async def read(cls, kube: Kube) -> Self:
        found = await kube.get(CONFIG_MAPS, "kube-system", "extension-apiserver-authentication")
        data = (found or {}).get("data", {})
        if not (authority := data.get("requestheader-client-ca-file")):
            raise ApiError(
                404, "the API server has no --requestheader-client-ca-file for its aggregation layer"
            )
        lists = ("allowed-names", "username-headers", "group-headers", "extra-headers-prefix")
        return cls(authority, *(orjson.loads(data.get(f"requestheader-{key}", "[]")) or [] for key in lists))

    def demand_certificate(self, context: ssl.SSLContext) -> None:
        context.load_verify_locations(cadata=self.authority)
        context.verify_mode = ssl.CERT_REQUIRED

    def user_of(self, request: web.Request) -> User:
        subject = (request.get_extra_info("peercert") or {}).get("subject", ())
        sender = next((value for part in subject for key, value in part if key == "commonName"), None)
        headers = request.headers
        name = next(filter(None, map(headers.get, self.user_headers)), None)
        if not subject or (self.names and sender not in self.names) or not name:
            raise Refused(401, "requests must come through the Kubernetes API server")
        groups = (group for header in self.group_headers for group in headers.getall(header, ()))
        extra = (
            (unquote(header[len(prefix) :].lower()), value)
            for prefix in self.extra_prefixes
            for header, value in headers.items()
            if header.lower().startswith(prefix.lower())
        )
        return User(name, tuple(groups), tuple(extra))


class Access:
    def __init__(self, kube: Kube, front_proxy: FrontProxy) -> None:
        self._kube, self._front_proxy = kube, front_proxy
        self._allowed: TTLCache[tuple[User, Right], bool] = TTLCache(4096, _ALLOWED_FOR_SECONDS)

    async def require(self, request: web.Request, right: Right) -> None:
        user = self._front_proxy.user_of(request)
        if (user, right) in self._allowed:
            return
        extra: dict[str, list[str]] = {}
        for key, value in user.extra:
            extra.setdefault(key, []).append(value)
        spec = {
            "user": user.name,
            "groups": user.groups,
            "extra": extra,
            "resourceAttributes": right._asdict(),
        }
        review: Json = await self._kube.create(_REVIEWS, {"metadata": {}, "spec": spec})
        if not review["status"]["allowed"]:
            raise Refused(403, f'this history is forbidden: User "{user.name}" cannot {right}')
        self._allowed[user, right] = True

    async def scope(self, namespace: str) -> Scope:
        """It is never cached: a namespace that is made again must not see its predecessor's runs."""
        if not namespace:
            return Scope()
        if found := await self._kube.get(NAMESPACES, None, namespace):
            return Scope(namespace, parse_time(found["metadata"]["creationTimestamp"]))
        return Scope(namespace)  # Only someone with a cluster-wide role has rights in a deleted namespace.
