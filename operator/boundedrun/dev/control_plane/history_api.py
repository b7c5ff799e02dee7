"""What the chart gives the history service on a real cluster: a Service, and a way in for every user."""

from boundedrun.api.fields import Json
from boundedrun.dev.control_plane.components import HISTORY_SERVICE, NAMESPACE
from boundedrun.kube.client import Kube
from boundedrun.kube.errors import ApiError
from boundedrun.kube.resources import API_SERVICES, APPLY, HISTORY_API_SERVICE, HISTORY_VERSION, Resource

_RBAC = "rbac.authorization.k8s.io"
_READERS = "boundedrun-history-readers"


async def prepare(kube: Kube, *, has_history: bool) -> None:
    # One that a killed cluster left names a port that is no longer ours.
    await kube.delete(API_SERVICES, None, HISTORY_API_SERVICE)
    if not has_history:
        return
    # A Service's endpoints may not be on loopback, but the API server follows an external name there.
    await _apply(
        kube, "v1", "Service", HISTORY_SERVICE, spec={"type": "ExternalName", "externalName": "127.0.0.1"}
    )
    rule = {"apiGroups": [HISTORY_VERSION.partition("/")[0]], "resources": ["*"], "verbs": ["get", "list"]}
    await _apply(kube, f"{_RBAC}/v1", "ClusterRole", _READERS, rules=[rule])
    role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _READERS}
    everyone = {"apiGroup": _RBAC, "kind": "Group", "name": "system:authenticated"}
    await _apply(kube, f"{_RBAC}/v1", "ClusterRoleBinding", _READERS, roleRef=role, subjects=[everyone])


async def answers(kube: Kube) -> bool:
    try:
        return bool(await kube.send("GET", f"/apis/{HISTORY_VERSION}"))
    except ApiError:
        return False


async def _apply(kube: Kube, version: str, kind: str, name: str, **fields: object) -> None:
    body: Json = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
    namespace = NAMESPACE if kind == "Service" else None
    await kube.patch(Resource(version, f"{kind.lower()}s"), namespace, name, body, APPLY)
