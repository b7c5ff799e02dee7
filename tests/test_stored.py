"""What a release stored opens whole in every later one."""

import json
from pathlib import Path

import pytest

from boundedrun.api.crds import definitions
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.run import BoundedRun
from boundedrun.core.accounts.quota import Quota
from boundedrun.core.ratelimit.shares import Shares
from boundedrun.core.routing.independence import Change

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
@pytest.mark.parametrize(
    ("name", "model", "path"),
    [("run", BoundedRun, "namespaces/{}/boundedruns"), ("ladder", FleetLadder, "fleetladders")],
)
def test_a_resource_passes_through_the_models_and_the_crd_whole(
    cluster, namespace, version, name, model, path
):
    old = json.loads((version / f"{name}.json").read_text())
    url = f"/apis/{old['apiVersion']}/{path.format(namespace)}"
    options = {"dryRun": "All", "fieldValidation": "Strict"}

    assert holds_all_of(model.model_validate(old).status.to_json(), old["status"])
    created = cluster.request(
        "POST", url, json=old | {"metadata": {"name": namespace}}, params=options
    ).json()
    assert holds_all_of(created["spec"], old["spec"])
    [crd] = [each["spec"] for each in definitions() if each["spec"]["names"]["kind"] == old["kind"]]
    assert has_place_for(
        crd["versions"][-1]["schema"]["openAPIV3Schema"]["properties"]["status"], old["status"]
    )


def has_place_for(schema, value):
    """The API server silently drops a field that its schema lacks."""
    if isinstance(value, list):
        return all(has_place_for(schema["items"], each) for each in value)
    return not isinstance(value, dict) or all(
        has_place_for(schema["properties"][k], v) for k, v in value.items()
    )


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
@pytest.mark.parametrize("model", [Change, Quota, Shares])
def test_a_record_opens_whole(version, model):
    old = json.loads((version / "records.json").read_text())[model.__name__.lower()]

    assert holds_all_of(model.model_validate(old).to_json(), old)
