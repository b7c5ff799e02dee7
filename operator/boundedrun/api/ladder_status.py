"""What the operator and the gateways have learnt of a ladder's rungs."""

from typing import Annotated

from pydantic import Field

from boundedrun.api.fields import Conditions, Line, Model, Time, Word

MAX_RUNGS = 512
MAX_PROVIDERS = 32


class PriceInForce(Model):
    """Dollars per million tokens, at the tier that the rung's calls are held at."""

    input_usd_per_million: float
    """Input tokens."""
    output_usd_per_million: float
    """Output tokens."""
    source: Word
    """`Rung`, `Table`, or `Local` for a type that is free by default."""


class Overrun(Model):
    """The most that a rung has billed beyond what was held. Later calls are held for this too."""

    input_tokens: int = 0
    """Input beyond a request's bound."""
    output_tokens: int = 0
    """Output beyond a request's cap."""
    price_percent: int = 100
    """The provider's reported cost, as a percentage of the cost at the rung's price."""


class RungStatus(Model):
    """What is known of one rung."""

    role: Word
    """The role that lists it."""
    provider: Word
    """Its provider."""
    model: Line
    """Its model."""
    service_tier: Word | None = None
    """Its tier of service, if it sets one."""
    revision: Word = ""
    """Changes with the address, key or model. All that was learnt before then is forgotten, but `overrun`."""
    up: bool = False
    """Whether its last probe or call was answered."""
    reason: Word = "NotProbed"
    """Why, as a stable word."""
    message: Line = ""
    """Why, for people."""
    probed_at: Time | None = None
    """When it was last tested. Refreshed every ten minutes while nothing changes."""
    resting_until: Time | None = None
    """No call goes to it before this; then one call tests it."""
    failures: int = 0
    """Failed tests in a row."""
    price: PriceInForce | None = None
    """The price that calls are charged at."""
    context_window: int | None = None
    """The context window that its server reported."""
    ignores_cap: bool | None = None
    """True once it has written past an output cap."""
    overrun: Overrun | None = None
    """Set once it has billed past a hold. Kept while its model, and its provider's name and type, stay."""


class RoleStatus(Model):
    """Which rung a role is on."""

    name: Word
    """The role."""
    serving: Line | None = None
    """The highest rung that is up, as `provider/model`. Absent if none is."""
    rung: int | None = None
    """That rung's position, from 1."""


class LadderStatus(Model):
    """The health of every rung."""

    observed_generation: int = -1
    """The generation of the spec that this describes."""
    conditions: Conditions = []
    """`Ready` is true while every role has a rung that is up."""
    secrets_namespace: Word | None = None
    """The namespace of the Secrets that its providers name."""
    notifying_since: Time | None = None
    """When `spec.notify` was set. Nothing that happened earlier is sent."""
    rungs_up: Word | None = None
    """Rungs that are up, out of all."""
    serving: Line | None = None
    """Each role's model, on one line."""
    roles: Annotated[list[RoleStatus], Field(max_length=32)] = []
    """The rung that serves each role now."""
    rungs: Annotated[list[RungStatus], Field(max_length=MAX_RUNGS + MAX_PROVIDERS)] = []
    """Every rung, in the order of the spec, then each provider of type `http`."""
