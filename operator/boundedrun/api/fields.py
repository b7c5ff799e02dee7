"""The building blocks of both resources."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainSerializer,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from boundedrun.api import units

GROUP = "boundedrun.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

EXTERNAL_URL = f"{GROUP}/external-url"
"""The annotation on the gateway's Service with an address that reaches it from outside the cluster."""
LOCAL_COPY = ".local-"
"""Ladders named NAME.local-ANYTHING, as `--local` makes of each file, share the quota of NAME."""

Json = dict[str, Any]


def _field_name(name: str) -> str:
    return to_camel(name).replace("Usd", "USD").replace("Url", "URL")


class Model(BaseModel):
    # Unknown fields are kept, so that in an upgrade an old replica does not erase what a new one wrote.
    model_config = ConfigDict(
        alias_generator=_field_name,
        validate_by_name=True,
        extra="allow",
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


@dataclass(frozen=True)
class Rule:
    """A CEL rule that the API server checks at admission."""

    rule: str
    message: str
    field_path: str | None = None

    def to_json(self) -> Json:
        place = {"fieldPath": self.field_path} if self.field_path else {}
        return {"rule": self.rule, "message": self.message} | place

    def __get_pydantic_json_schema__(self, source: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        schema = dict(handler(source))
        schema["x-kubernetes-validations"] = [*schema.get("x-kubernetes-validations", []), self.to_json()]
        return schema


@dataclass(frozen=True)
class Clipped:
    """Cuts a status string as it is written, so that no text can make a write fail."""

    limit: int

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        cut = core_schema.plain_serializer_function_ser_schema(lambda text: units.clip(text, self.limit))
        return core_schema.str_schema(serialization=cut)

    def __get_pydantic_json_schema__(self, source: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return {"type": "string", "maxLength": self.limit}


def keyed_by(key: str) -> Any:
    """Has the API server refuse two entries with the same key."""
    return Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]})


def from_text(parse: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def show_time(instant: float, to: str = "milliseconds") -> str:
    return datetime.fromtimestamp(instant, UTC).isoformat(timespec=to).replace("+00:00", "Z")


MAX_LINE = 330

Word = Annotated[str, Clipped(64)]
Line = Annotated[str, Clipped(MAX_LINE)]
Paragraph = Annotated[str, Clipped(2048)]

Name = Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$")]
ObjectName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]

Time = Annotated[
    float,
    from_text(parse_time),
    PlainSerializer(show_time),
    WithJsonSchema({"type": "string", "format": "date-time", "maxLength": 40}),
]

Tokens = Annotated[
    int,
    from_text(units.parse_tokens),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "maxLength": 24}),
    Rule(
        f"type(self) == int ? self >= 0 && self <= {units.MAX_TOKENS} "
        f": self.matches(r'{units.TOKENS_PATTERN}')",
        "must be a number of tokens that is not negative, such as 200000, 50k or 1.5M",
    ),
]

# Before 1.34, Kubernetes prices `matches` and `==` on an int-or-string as if the string filled a whole
# request, and so refuses a CRD with either inside a list. Patterns and `in` cost next to nothing.
SomeTokens = Annotated[
    int,
    from_text(units.parse_tokens),
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "maxLength": 24,
            "pattern": units.TOKENS_PATTERN,
            "allOf": [{"pattern": "[1-9]"}],
        }
    ),
    Rule(
        f"type(self) in [int] ? self > 0 && self <= {units.MAX_TOKENS} : true",
        "must be a number of tokens that is more than zero, such as 200000, 50k or 1.5M",
    ),
]

Duration = Annotated[
    float,
    from_text(units.parse_duration),
    WithJsonSchema({"type": "string", "maxLength": 48, "x-duration": True}),
    Rule(
        f"self.matches(r'{units.DURATION_PATTERN}')",
        "must be a duration with a unit (s, m, h or d), such as 90s, 30m or 1h30m",
    ),
]
PositiveDuration = Annotated[Duration, Rule("self.matches('[1-9]')", "must be longer than zero")]

Dollars = Annotated[float, Field(ge=0, le=units.MAX_USD)]


class Metadata(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str | None = None
    generation: int = 1
    creation_timestamp: Time = 0
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Condition(Model):
    """One aspect of the object's state, in Kubernetes' usual form."""

    type: Word
    """The aspect that the condition describes."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: Word
    """Why, as one CamelCase word that scripts can rely on."""
    message: Paragraph = ""
    """Why, in a sentence."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: int = 0
    """The generation of the spec that this was judged from."""


Conditions = Annotated[list[Condition], Field(max_length=16), keyed_by("type")]
