"""The kinds of object that we read and write, and their paths on the API server."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{root}/{self.api_version}{scope}/{self.plural}" + (f"/{name}" if name else "")


RUNS = Resource("boundedrun.dev/v1alpha1", "boundedruns")
BATCHES = Resource("boundedrun.dev/v1alpha1", "boundedbatches")
QUOTAS = Resource("boundedrun.dev/v1alpha1", "budgetquotas")
LADDERS = Resource("boundedrun.dev/v1alpha1", "fleetladders")
JOBS = Resource("batch/v1", "jobs")
LEASES = Resource("coordination.k8s.io/v1", "leases")
CLAIMS = Resource("v1", "persistentvolumeclaims")
CONFIG_MAPS = Resource("v1", "configmaps")
EVENTS = Resource("v1", "events")
SERVICES = Resource("v1", "services")
NAMESPACES = Resource("v1", "namespaces")
PODS = Resource("v1", "pods")
SECRETS = Resource("v1", "secrets")
API_SERVICES = Resource("apiregistration.k8s.io/v1", "apiservices")

HISTORY_VERSION = "history.boundedrun.dev/v1alpha1"
HISTORY_API_SERVICE = "v1alpha1.history.boundedrun.dev"
HISTORY_RECORDS = Resource(HISTORY_VERSION, "records")

JSON = "application/json"
METADATA_ONLY = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"
