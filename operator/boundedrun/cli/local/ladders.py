"""A ladder file and the user's keys, put in the local cluster for as long as a run needs them."""

import copy
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from boundedrun.api.fields import GROUP, LOCAL_COPY, Json
from boundedrun.api.run import BoundedRun
from boundedrun.cli.client.cluster import USUAL_INSTALL_NAMESPACE, Cluster, path
from boundedrun.cli.errors import Failure
from boundedrun.cli.files import manifests
from boundedrun.cli.local.session import LABEL
from boundedrun.cli.options import provider_keys
from boundedrun.cli.views.output import note
from boundedrun.kube.resources import APPLY, LADDERS, SECRETS

SOURCE = f"{GROUP}/local-ladder"
"""The annotation with a run's ladder file and its keys' variables, which a resume reads again."""


@dataclass(frozen=True)
class LocalLadder:
    source: Json
    manifest: Json
    name: str
    """Its name in the cluster."""

    @classmethod
    def read(cls, file: str, keys: dict[str, str], name: str | None) -> Self:
        """Each file gets a ladder of its own, so that two projects' `default` do not replace each other."""
        ladder = manifests.read_ladder(file, name)
        source = {"file": str(Path(file).absolute()), "keys": keys, "name": name}
        digest = hashlib.sha256(json.dumps(source, sort_keys=True).encode()).hexdigest()[:10]
        declared = ladder["metadata"].get("name", "default")[:200].rstrip("-.")
        return cls(source, ladder, f"{declared}{LOCAL_COPY}{digest}")

    def serving(self, run: Json) -> Json:
        """Points the manifest of a run at this ladder."""
        run["spec"]["ladder"] = self.name
        run["metadata"].setdefault("annotations", {})[SOURCE] = json.dumps(self.source)
        return run

    @property
    def providers(self) -> list[Json]:
        return list(self.manifest["spec"]["providers"])

    def variables(self) -> set[str]:
        names = (provider_keys.variable_of(provider, self.source["keys"]) for provider in self.providers)
        return set(filter(None, names))

    def keys(self, roles: list[str]) -> dict[str, str]:
        """By provider. A role may lose rungs for want of a key, and not all of them."""
        provider_keys.check(self.source["keys"], self.providers)
        keys, missing = {}, {}
        for provider in self.providers:
            try:
                if key := provider_keys.read(provider, self.source["keys"]):
                    keys[provider["name"]] = key
            except Failure as error:
                missing[provider["name"]] = error.message
        for role in roles:
            rungs = self.manifest["spec"].get("roles", {}).get(role, [])
            used = dict.fromkeys(rung["provider"] for rung in rungs)
            reasons = [missing[provider] for provider in used if provider in missing]
            if reasons and len(reasons) == len(used):
                raise Failure(f"{'; '.join(reasons)}.")
            for reason in reasons:
                note(f"The role {role} will skip a provider, as {reason}.")
        return keys

    def install(self, cluster: Cluster, keys: dict[str, str]) -> None:
        metadata = {"name": self.name, "labels": {LABEL: "true"}}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys}
        cluster.write("PATCH", path(SECRETS, USUAL_INSTALL_NAMESPACE, self.name), secret, APPLY)
        ladder: Json = copy.deepcopy(self.manifest) | {"metadata": metadata}
        ladder.pop("status", None)
        for provider in ladder["spec"]["providers"]:
            if provider["name"] in keys or "apiKeySecretRef" in provider:
                provider["apiKeySecretRef"] = {"name": self.name, "key": provider["name"]}
        cluster.write("PATCH", path(LADDERS, name=self.name), ladder, APPLY)


def of_run(run: BoundedRun) -> LocalLadder | None:
    if not (source := run.metadata.annotations.get(SOURCE)):
        return None
    ladder = LocalLadder.read(*map(json.loads(source).get, ("file", "keys", "name")))
    return replace(ladder, name=run.spec.ladder)


def restore(cluster: Cluster, run: BoundedRun) -> None:
    if ladder := of_run(run):
        ladder.install(cluster, ladder.keys(run.spec.roles))
