"""The CustomResourceDefinitions, made from the models."""

from typing import Any

from boundedrun.api import units
from boundedrun.api.batch import BoundedBatch
from boundedrun.api.descriptions import WithDescriptions
from boundedrun.api.fields import GROUP, VERSION, Json, Model
from boundedrun.api.ladder import FleetLadder
from boundedrun.api.quota import BudgetQuota
from boundedrun.api.run import BoundedRun


def _column(name: str, path: str, *, wide: bool = False, type_: str = "string") -> Json:
    return {"name": name, "jsonPath": path, "type": type_} | ({"priority": 1} if wide else {})


_AGE = _column("Age", ".metadata.creationTimestamp", type_="date")
_RUN_COLUMNS = [
    _column("Phase", ".status.phase"),
    _column("Reason", ".status.reason"),
    _column("Tokens", ".status.columns.tokens"),
    _column("Cost", ".status.columns.cost"),
    _column("Time", ".status.columns.time"),
    _column("Attempts", ".status.columns.attempts"),
    _AGE,
    _column("Calls", ".status.columns.calls", wide=True),
    _column("Ladder", ".spec.ladder", wide=True),
    _column("Message", ".status.message", wide=True),
]
_BATCH_COLUMNS = [
    _column("Phase", ".status.phase"),
    _column("Reason", ".status.reason"),
    _column("Items", ".status.columns.items"),
    _column("Tokens", ".status.columns.tokens"),
    _column("Cost", ".status.columns.cost"),
    _column("Time", ".status.columns.time"),
    _AGE,
    _column("Message", ".status.message", wide=True),
]
_QUOTA_COLUMNS = [
    _column("Today", ".status.today.summary"),
    _column("Month", ".status.thisMonth.summary"),
    _column("Running", ".status.running", type_="integer"),
    _column("Queued", ".status.queued", type_="integer"),
    _AGE,
]
_LADDER_COLUMNS = [
    _column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    _column("Up", ".status.rungsUp"),
    _column("Serving", ".status.serving"),
    _AGE,
    _column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
]


KINDS: dict[str, tuple[type[Model], str, list[str], list[Json]]] = {
    "BoundedRun": (BoundedRun, "Namespaced", ["br", "brun"], _RUN_COLUMNS),
    "FleetLadder": (FleetLadder, "Cluster", ["fl", "ladder", "ladders"], _LADDER_COLUMNS),
    "BoundedBatch": (BoundedBatch, "Namespaced", ["bb", "bbatch"], _BATCH_COLUMNS),
    "BudgetQuota": (BudgetQuota, "Namespaced", ["bq"], _QUOTA_COLUMNS),
}


def definitions() -> list[Json]:
    return [definition(kind) for kind in KINDS]


def name_of(kind: str) -> str:
    return f"{_plural(kind)}.{GROUP}"


def _plural(kind: str) -> str:
    return kind.lower() + ("es" if kind.endswith("ch") else "s")


def definition(kind: str) -> Json:
    model, scope, short_names, columns = KINDS[kind]
    plural = _plural(kind)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name_of(kind)},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": short_names},
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": _schema(model)},
                }
            ],
        },
    }


def _schema(model: type[Model]) -> Json:
    source = model.model_json_schema(schema_generator=WithDescriptions)
    parts, models = source["properties"], source["$defs"]
    # Status is always written whole. Tracking who owns each of its fields would cost a fifth of each write.
    status = _structural(parts["status"], models, defaults=False) | {"x-kubernetes-map-type": "atomic"}
    return {
        "type": "object",
        "description": source["description"],
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": _structural(parts["spec"], models, defaults=True),
            # Without this, kstatus takes an object that no controller has seen for a healthy one.
            "status": status | {"default": {"observedGeneration": -1}},
        },
    }


def _structural(node: Json, models: Json, *, defaults: bool) -> Json:
    """Kubernetes takes a subset of JSON Schema: no references, no unions with null."""
    schema = dict(node)
    if "anyOf" in schema:
        (present,) = (choice for choice in schema.pop("anyOf") if choice != {"type": "null"})
        schema = present | schema
    if "$ref" in schema:
        schema = models[schema.pop("$ref").rpartition("/")[2]] | schema

    def inner(child: Json) -> Json:
        return _structural(child, models, defaults=defaults)

    if "properties" in schema:
        schema["properties"] = {name: inner(child) for name, child in schema["properties"].items()}
        schema.pop("additionalProperties", None)
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = inner(schema[key])
    if schema.get("type") == "integer":
        schema["format"] = "int64"
    if "const" in schema:  # The API server would drop this keyword, and accept any value.
        schema["enum"] = [schema.pop("const")]

    schema.pop("title", None)
    is_duration = schema.pop("x-duration", False)
    default: Any = schema.pop("default", None)
    if defaults and default:
        schema["default"] = units.show_duration(default) if is_duration else default
    return schema
