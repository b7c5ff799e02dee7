"""Finds our resources in files, and says what the API server would refuse in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from boundedrun.api import crds
from boundedrun.api.fields import API_VERSION, GROUP, Json
from boundedrun.cli.errors import Failure, did_you_mean
from boundedrun.cli.files import schema, yaml
from boundedrun.cli.files.schema import Problem


def _text(pattern: str, message: str) -> Json:
    return {"type": "string", "x-kubernetes-validations": [_rule(f"self.matches(r'^({pattern})$')", message)]}


def _rule(rule: str, message: str) -> Json:
    return {"rule": rule, "message": message}


# A CRD leaves `metadata` to the API server's built-in rules, which are these.
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LOWERCASE = "must be lowercase letters, digits and dashes, beginning and ending with a letter or digit"
_KEYS = [
    _rule(
        f"self.all(key, key.matches(r'^((?i){_DNS_NAME}/)?{_WORD}$'))",
        "each key must be a name of up to 63 characters, with an optional prefix such as example.com/",
    )
]
_SET_BY_SERVER = ("uid", "resourceVersion", "selfLink", "creationTimestamp", "deletionTimestamp")
_ANY_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_METADATA: Json = {
    "type": "object",
    "properties": {
        "name": _text(_DNS_NAME, _LOWERCASE) | {"maxLength": 253},
        "generateName": _text(f"{_DNS_NAME}-*", _LOWERCASE) | {"maxLength": 253},
        "namespace": _text(f"{_DNS_LABEL}|", _LOWERCASE) | {"maxLength": 63},
        "labels": {
            "type": "object",
            "additionalProperties": _text(
                f"{_WORD}|", "must be a string of up to 63 letters, digits, dashes, underscores and dots"
            ),
            "x-kubernetes-validations": _KEYS,
        },
        "annotations": {
            "type": "object",
            "additionalProperties": {"type": "string"},
            "x-kubernetes-validations": _KEYS,
        },
        "finalizers": {"type": "array", "items": {"type": "string"}},
        **{name: {"type": "string"} for name in _SET_BY_SERVER},
        **{name: {"type": "integer"} for name in ("generation", "deletionGracePeriodSeconds")},
        **{name: {"type": "array", "items": _ANY_OBJECT} for name in ("ownerReferences", "managedFields")},
    },
    "x-kubernetes-validations": [_rule("has(self.name) || has(self.generateName)", "needs a name")],
}


@dataclass(frozen=True)
class Manifest:
    document: yaml.Document
    place: yaml.Place  # not empty for an item of a List
    value: Any

    def line(self, problem: Problem) -> int:
        return self.document.line(self.place + problem.place)

    def report(self, problem: Problem) -> Json:
        line = self.line(problem)
        text = ": ".join(filter(None, [f"{self.document.path}:{line}", problem.field, problem.message]))
        return {"line": line, "field": problem.field, "message": problem.message, "text": text}


def read(path: str) -> Iterator[Manifest]:
    for document in yaml.read(path):
        match document.value:
            case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
                yield from (Manifest(document, ("items", n), item) for n, item in enumerate(items))
            case value:
                yield Manifest(document, (), value)


def read_ladder(path: str, name: str | None) -> Json:
    """The file's only FleetLadder, or the one with this name. It is valid, and has its defaults."""
    ladders = [manifest for manifest in read(path) if _may_be_a_ladder(manifest.value)]
    if not ladders:
        raise Failure(
            f"{path} holds no FleetLadder. `boundedrun ladder import` makes one from a list of models."
        )
    for ladder in ladders:
        if found := problems(ladder.value):
            raise Failure(ladder.report(found[0])["text"])
    by_name = {ladder.value["metadata"].get("name", ""): ladder.value for ladder in ladders}
    name = name or (next(iter(by_name)) if len(by_name) == 1 else "default")
    if name not in by_name:
        raise Failure(f"{path} has no ladder named {name!r}. Choose one of {', '.join(by_name)}.")
    chosen: Json = schema.with_defaults(by_name[name], _schema("FleetLadder"))
    return chosen


def _may_be_a_ladder(value: Any) -> bool:
    """A misspelt kind counts too, so that the error can name the misspelling."""
    has_kind = isinstance(value, dict) and "kind" in value
    return (
        has_kind
        and value["kind"] not in ("BoundedRun", "BoundedBatch", "BudgetQuota")
        and not is_foreign(value)
    )


def is_foreign(value: Any) -> bool:
    """Whether this is a well-formed object of another API, which we do not validate."""
    match value:
        case {"apiVersion": str(version), "kind": str(kind)}:
            return GROUP not in version and kind not in crds.KINDS
    return False


def problems(value: Any) -> list[Problem]:
    if not isinstance(value, dict):
        return [Problem((), "is not a Kubernetes object, with apiVersion, kind and metadata")]
    kind = str(value.get("kind"))
    if kind not in crds.KINDS:
        return [Problem(("kind",), f"must be {' or '.join(crds.KINDS)}.{did_you_mean(kind, crds.KINDS)}")]
    if value.get("apiVersion") != API_VERSION:
        return [Problem(("apiVersion",), f"must be {API_VERSION}")]
    return schema.problems(value, _schema(kind))


@cache
def _schema(kind: str) -> Json:
    """Any status passes, because the API server ignores it on creation."""
    root: Json = crds.definition(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return root | {
        "required": ["metadata", *root["required"]],
        "properties": root["properties"] | {"metadata": _METADATA, "status": _ANY_OBJECT},
    }
