"""Checks a value against a CRD's schema in the API server's order: defaults, structure, then CEL rules."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cel

from boundedrun.api.fields import Json
from boundedrun.api.units import clip
from boundedrun.cli.errors import did_you_mean
from boundedrun.cli.files.yaml import Place


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str

    @property
    def field(self) -> str:
        steps = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place)
        return "".join(steps).lstrip(".")


_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "a string"),
    "boolean": ((bool,), "true or false"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a plain number"),
    "int-or-string": ((int, str), "a whole number or a string"),
}

_KUBERNETES_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": sum,
    "findAll": lambda text, pattern: re.findall(pattern, text),
    "substring": lambda text, start, end: text[start:end],
}

# For each keyword: whether a value passes its bound, and what to say when it does not.
BOUNDS: dict[str, tuple[Callable[[Any, Any], bool], str]] = {
    "minimum": (lambda value, bound: value >= bound, "must be at least {}"),
    "maximum": (lambda value, bound: value <= bound, "must be at most {}"),
    "minLength": (lambda value, bound: len(value) >= bound, "must have at least {} characters"),
    "maxLength": (
        lambda value, bound: not isinstance(value, str) or len(value) <= bound,
        "may have at most {} characters",
    ),
    "minItems": (lambda value, bound: len(value) >= bound, "must have at least {} items"),
    "maxItems": (lambda value, bound: len(value) <= bound, "may have at most {} items"),
    "maxProperties": (lambda value, bound: len(value) <= bound, "may have at most {} entries"),
    # Python's `$` alone would let a final newline through.
    "pattern": (
        lambda value, bound: (
            not isinstance(value, str) or bool(re.search(re.sub(r"\$$", r"\\Z", bound), value))
        ),
        "must match {}",
    ),
}


def problems(value: Any, schema: Json) -> list[Problem]:
    return list(_check(with_defaults(value, schema), schema, ()))


def _child(schema: Json, name: str) -> Json:
    """Empty for a field that the schema does not know."""
    return schema.get("properties", {}).get(name) or schema.get("additionalProperties") or {}


def with_defaults(value: Any, schema: Json) -> Any:
    """A known field that is null counts as absent."""
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: each["default"] for key, each in schema.get("properties", {}).items() if "default" in each}
    fields |= {name: item for name, item in value.items() if item is not None or not _child(schema, name)}
    return {name: with_defaults(item, _child(schema, name)) for name, item in fields.items()}


def _check(value: Any, schema: Json, place: Place) -> Iterator[Problem]:
    types, wanted = _TYPES[schema.get("type", "int-or-string")]
    if type(value) not in types:
        # A rule's message helps more than a type error: `wallTime: 30` needs a unit, not quotes.
        rules = schema.get("x-kubernetes-validations") if types == (str,) else None
        yield Problem(place, f"{rules[0]['message'] if rules else f'must be {wanted}'}, not {_show(value)}")
        return
    found = [*_bounds(value, schema, place)]
    if found and "type" not in schema and (rules := schema.get("x-kubernetes-validations")):
        found = [Problem(place, rules[0]["message"])]  # An int-or-string's rule explains its patterns.
    if isinstance(value, dict):
        found += _fields(value, schema, place)
    elif isinstance(value, list):
        found += _items(value, schema, place)
    yield from found or _rules(value, schema, place)


def _bounds(value: Any, schema: Json, place: Place) -> Iterator[Problem]:
    for keyword, (passes, message) in BOUNDS.items():
        if keyword in schema and not passes(value, schema[keyword]):
            yield Problem(place, message.format(schema[keyword]))
    for part in schema.get("allOf", ()):
        yield from _bounds(value, part, place)
    if "enum" in schema and value not in schema["enum"]:
        choices = schema["enum"]
        yield Problem(place, f"must be one of {', '.join(choices)}.{did_you_mean(value, choices)}")


def _fields(value: Json, schema: Json, place: Place) -> Iterator[Problem]:
    for name, item in value.items():
        if child := _child(schema, name):
            yield from _check(item, child, (*place, name))
        elif not schema.get("x-kubernetes-preserve-unknown-fields"):
            yield Problem((*place, name), f"unknown field.{did_you_mean(name, schema.get('properties', ()))}")
    for name in schema.get("required", ()):
        if name not in value:
            yield Problem((*place, name), "is required")


def _items(value: list[Any], schema: Json, place: Place) -> Iterator[Problem]:
    for index, item in enumerate(value):
        yield from _check(item, schema["items"], (*place, index))
    for key in schema.get("x-kubernetes-list-map-keys", ()):
        uses = Counter(str(item[key]) for item in value if isinstance(item, dict) and key in item)
        yield from (Problem(place, f"has the {key} {_show(name)} twice") for name in uses if uses[name] > 1)


def _rules(value: Any, schema: Json, place: Place) -> Iterator[Problem]:
    for rule in schema.get("x-kubernetes-validations", ()):
        expression = rule["rule"]
        if rule.get("optionalOldSelf"):  # It applies to a new object too, which has no old value.
            expression = expression.replace("oldSelf.hasValue()", "false").replace("oldSelf.value()", "self")
        elif "oldSelf" in expression:  # applies to edits only
            continue
        if not cel.evaluate(expression, cel.Context({"self": value}, _KUBERNETES_FUNCTIONS)):
            yield Problem((*place, *rule.get("fieldPath", "").split(".")[1:]), rule["message"])


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return "a mapping"
    return "a list" if isinstance(value, list) else clip(json.dumps(value), 60)
