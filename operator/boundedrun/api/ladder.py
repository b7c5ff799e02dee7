"""FleetLadder: which live model serves each role."""

from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field, WithJsonSchema

from boundedrun.api.fields import (
    Dollars,
    Json,
    Metadata,
    Model,
    Name,
    ObjectName,
    PositiveDuration,
    Rule,
    SomeTokens,
    keyed_by,
)
from boundedrun.api.ladder_status import MAX_PROVIDERS, MAX_RUNGS, LadderStatus

UPSTREAM = "(upstream)"
"""Stands for the role wherever a provider of type `http` is listed among rungs."""

ProviderType = Literal[
    "openai",
    "anthropic",
    "azure",
    "bedrock",
    "gemini",
    "vertex",
    "openrouter",
    "ollama",
    "vllm",
    "llamacpp",
    "compatible",
    "http",
]
ProtocolName = Literal["chat", "responses", "messages", "gemini", "converse", "embeddings"]
_CLOUDS = ["bedrock", "vertex"]
ModelName = Annotated[str, Field(max_length=200, pattern=r"^[!-~]+$")]
USDPerMillion = Annotated[
    float,
    Rule(
        "self == 0.0 || (self >= 0.001 && self <= 5000.0)",
        "must be dollars per million tokens: 0 for free, or from 0.001 to 5000",
    ),
]


class SecretKey(Model):
    """One key of a Secret in the operator's namespace."""

    name: ObjectName
    """The Secret's name."""
    key: Annotated[str, Field(min_length=1, max_length=253)]
    """The key within it."""


class Limits(Model):
    """Ceilings that hold across all replicas, and all ladders with the same address and key."""

    requests_per_minute: Annotated[int, Field(ge=1)] | None = None
    """The most requests sent in any minute."""
    tokens_per_minute: SomeTokens | None = None
    """The most tokens, input and output, used in any minute."""
    concurrent_requests: Annotated[int, Field(ge=1)] | None = None
    """The most requests in flight."""
    requests_per_day: Annotated[int, Field(ge=1)] | None = None
    """The most requests sent in a day. Days are UTC."""
    tokens_per_day: SomeTokens | None = None
    """The most tokens, input and output, used in a day."""
    cost_usd_per_day: Annotated[float, Field(ge=0.0001, le=1_000_000)] | None = None
    """The most dollars spent in a day."""


class Provider(Model):
    """An API that the gateway may call."""

    name: Name
    """What rungs, and `/upstream/NAME`, call it."""
    type: ProviderType
    """Sets the default address, authentication, protocols and cap field. `http` is an API with no models."""
    base_url: (
        Annotated[
            str,
            Field(max_length=512),
            Rule(
                r"self.matches(r'^https?://[^\s/?#@]+(/[^\s?#]*)?$')",
                "must be an http:// or https:// URL with no credentials, query or fragment",
            ),
        ]
        | None
    ) = None
    """The address that the provider's own SDK takes. Defaults by type."""
    region: Annotated[str, Field(max_length=40, pattern=r"^[a-z][-a-z0-9]*$")] | None = None
    """For `bedrock` and `vertex`: the cloud's region, such as `us-east-1`, `europe-west4` or `global`."""
    project: Annotated[str, Field(max_length=100, pattern=r"^[a-z0-9][-a-z0-9.:]*$")] | None = None
    """For `vertex`: the Google Cloud project."""
    identity: (
        Annotated[Literal["Workload"], WithJsonSchema({"type": "string", "enum": ["Workload"]})] | None
    ) = None
    """Uses the pod's own cloud identity. It is the default for `bedrock` and `vertex` with no key."""
    allowed_prefixes: (
        Annotated[list[Annotated[str, Field(min_length=6, max_length=512)]], Field(max_length=32)] | None
    ) = None
    """Cloud storage and cached content that requests may name, such as `gs://BUCKET/FOLDER`."""
    api_key_secret_ref: SecretKey | None = None
    """Where the key is. The Secret lives in the operator's namespace."""
    api_key_header: Annotated[str, Field(max_length=64, pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """Sends the bare key in this header, instead of the type's own way."""
    ca_secret_ref: SecretKey | None = None
    """PEM certificates of a private CA to trust for this provider."""
    protocols: Annotated[list[ProtocolName], Field(min_length=1, max_length=6)] | None = None
    """The protocols that it speaks, the best first. Defaults by type and model."""
    cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The Chat field that it reads the output cap from. Defaults by type."""
    limits: Limits | None = None
    """Known ceilings. Without them the pace starts at one call at a time and widens."""
    timeout: PositiveDuration = 600
    """How long it may stay silent in a call before the call is given up."""
    cost_usd_per_call: Annotated[float, Field(ge=0, le=1000)] | None = None
    """For type `http`: what one accepted request costs."""

    @property
    def has_models(self) -> bool:
        return self.type != "http"

    @property
    def uses_workload_identity(self) -> bool:
        return self.identity is not None or (self.type in _CLOUDS and self.api_key_secret_ref is None)


class RungPrice(Model):
    """Dollars per million tokens. 0 is free."""

    input_usd_per_million: USDPerMillion
    """Input tokens."""
    output_usd_per_million: USDPerMillion
    """Output tokens, reasoning included."""
    cache_read_usd_per_million: USDPerMillion | None = None
    """Input read from the provider's cache. Defaults to the input price."""
    cache_write_usd_per_million: USDPerMillion | None = None
    """Input written to the provider's cache. Defaults to the provider's usual markup on the input price."""


def rung_label(provider: str, model: str, service_tier: str | None) -> str:
    return f"{provider}/{model}:{service_tier}" if service_tier else f"{provider}/{model}"


class Rung(Model):
    """One model at one provider."""

    provider: Name
    """The name of an entry of `spec.providers`."""
    model: ModelName
    """The provider's name for the model; on Azure, the deployment."""
    base_model: ModelName | None = None
    """The model's usual name, where `model` hides it. Used for its price and for independence."""
    family: Name | None = None
    """The family, for `independence: Family`. Read from the model's name by default."""
    service_tier: Literal["flex"] | None = None
    """Asks for the provider's cheaper, slower tier. List the same model without it below, to step down to."""
    price: RungPrice | None = None
    """Replaces the price table's entry. A rung with neither is never called."""
    context_window: SomeTokens | None = None
    """The most tokens of input and output. Defaults to the server's or the price table's figure."""
    max_output_tokens: SomeTokens | None = None
    """The most tokens that the model writes in one answer."""
    tools: bool | None = None
    """Set to false to skip this rung for requests that offer tools."""
    images: bool | None = None
    """Set to false to skip this rung for requests that hold images."""


class LabelRequirement(Model):
    """A test of one label."""

    key: Annotated[str, Field(max_length=317)]
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """The test."""
    values: Annotated[list[Annotated[str, Field(max_length=63)]], Field(max_length=256)] = []
    """The values for `In` and `NotIn`."""


class LabelSelector(Model):
    """A Kubernetes label selector."""

    match_labels: Annotated[dict[str, Annotated[str, Field(max_length=63)]], Field(max_length=32)] = {}
    """Labels that must all match."""
    match_expressions: Annotated[list[LabelRequirement], Field(max_length=32)] = []
    """Tests that must all pass."""


class QuotaSpec(Model):
    """What one namespace may spend through this ladder."""

    cost_usd_per_day: Dollars
    """A run is admitted or extended only while its whole budget fits. Days are UTC."""


_CheckedProvider = Annotated[
    Provider,
    Rule(
        f"has(self.baseURL) || self.type in {['openai', 'anthropic', 'gemini', 'openrouter', *_CLOUDS]}",
        "is required for this type of provider",
        ".baseURL",
    ),
    Rule(
        f"has(self.region) == (self.type in {_CLOUDS})",
        "is required for bedrock and vertex, and for no other type",
        ".region",
    ),
    Rule(
        "has(self.project) == (self.type in ['vertex'])",
        "is required for vertex, and for no other type",
        ".project",
    ),
    Rule(
        f"!has(self.identity) || (self.type in {['azure', *_CLOUDS]} && !has(self.apiKeySecretRef))",
        "is for azure, bedrock and vertex, in place of apiKeySecretRef",
        ".identity",
    ),
]
_NEEDS_RUNGS = Rule("size(self) > 0", "a role needs at least one rung")
_TYPES_WITH_FLEX = ["openai", "azure", "gemini", "openrouter", "compatible"]
_SPEC_RULES: list[Json] = [
    Rule(
        "!has(self.roles) || self.roles.all(role, self.roles[role].all(rung, "
        "self.providers.exists(p, p.name == rung.provider && p.type != 'http')))",
        "each rung's provider must name an entry of spec.providers, other than one of type http",
        ".roles",
    ).to_json(),
    Rule(
        "!has(self.roles) || self.roles.all(role, self.roles[role].all(rung, !has(rung.serviceTier) || "
        f"self.providers.exists(p, p.name == rung.provider && p.type in {_TYPES_WITH_FLEX})))",
        f"serviceTier needs a provider of one of the types {', '.join(_TYPES_WITH_FLEX)}",
        ".roles",
    ).to_json(),
    Rule(
        f"!has(self.roles) || self.roles.map(role, size(self.roles[role])).sum() <= {MAX_RUNGS}",
        f"a ladder has at most {MAX_RUNGS} rungs in all",
        ".roles",
    ).to_json(),
]


NewsKind = Literal["Exhausted", "NearLimit", "Succeeded"]


class Recipient(Model):
    """Where news of the ladder's runs and batches is sent."""

    type: Literal["slack", "webhook"]
    """A Slack incoming webhook, or any address that takes signed JSON."""
    url_secret_ref: SecretKey
    """Where its URL is. The Secret lives in the operator's namespace."""
    signing_secret_ref: SecretKey | None = None
    """For `webhook`: where the key that signs each message is. By default the URL's own text is the key."""
    events: Annotated[list[NewsKind], Field(min_length=1, max_length=3)] = list(get_args(NewsKind))
    """What it is told of. `NearLimit` is a ceiling that is 80% used."""
    namespace_selector: LabelSelector | None = None
    """Limits it to these namespaces, and adds their goals and handoffs to the messages. `{}` selects all."""


class LadderSpec(Model):
    """Providers, and the models that may serve each role."""

    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [*_SPEC_RULES]})

    providers: Annotated[
        list[_CheckedProvider],
        Field(min_length=1, max_length=MAX_PROVIDERS),
        keyed_by("name"),
    ]
    """The APIs behind the gateway."""
    roles: Annotated[
        dict[str, Annotated[list[Rung], Field(max_length=128), _NEEDS_RUNGS]],
        Field(max_length=32),
        Rule(
            "self.all(role, role.matches('^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$'))",
            "a role's name has up to 63 letters, digits, dashes, underscores and dots",
        ),
    ] = {}
    """For each role, its rungs: strongest first, own hardware last."""
    independence: Literal["Model", "Family"] = "Model"
    """What independent roles may not share within a run."""
    independent_roles: Annotated[
        list[Annotated[list[Name], Field(min_length=2, max_length=8)]], Field(max_length=16)
    ] = [["builder", "grader"]]
    """Groups of roles, no two of which are served by the same model."""
    namespace_selector: LabelSelector | None = None
    """The namespaces whose runs may use this ladder. All, by default."""
    quota: QuotaSpec | None = None
    """A daily ceiling for each namespace."""
    notify: Annotated[list[Recipient], Field(max_length=32)] | None = None
    """Who is told when a run or a batch is exhausted, nears a limit, or succeeds."""
    probe_interval: PositiveDuration = 60
    """How often a rung that is up gets a free check."""


class FleetLadder(Model):
    """Turns the roles that agents ask for into live models. Edit it to swap a model under running agents."""

    metadata: Metadata
    spec: LadderSpec
    status: LadderStatus = Field(default_factory=LadderStatus)
