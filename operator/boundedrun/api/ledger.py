"""The part of a run's status that says what was spent, and by which models."""

from typing import Annotated

from pydantic import Field

from boundedrun.api.account import Amounts, SubAccount
from boundedrun.api.fields import Line, Model, Paragraph, Time, Word
from boundedrun.api.spending import Spending

MAX_GRANTS = 64
MAX_MODELS = 32
MAX_RUNG_CHANGES = 20
MAX_CLAIMS = 256
MAX_NOTES = 32


class Grant(Model):
    """A slice of the budget that one gateway replica may spend without asking."""

    id: Word
    """The grant's identifier, which is never reused."""
    replica: Line
    """The gateway replica that holds the grant, by the name of its Lease."""
    limit: Amounts = Field(default_factory=Amounts)
    """The most that may be spent under it, in total."""
    used: Amounts = Field(default_factory=Amounts)
    """What had been spent under it when its holder last wrote."""
    writes: int = 0
    """How often its holder has written it. This makes each write change the resource version."""
    reports: int = 0
    """The number of the last batch of provenance that its holder added, so that none is added twice."""
    waiting: Line | None = None
    """Why the holder's calls wait, if they do."""
    unhurried: bool | None = None
    """True while the fleet is so large that `used` is written less often than every 2 s."""


class Ledger(Model):
    """The run's exact spend. `settled` plus the limits of all grants never exceeds `budget`."""

    budget: Amounts = Field(default_factory=Amounts)
    """The budget that the operator admitted."""
    wall_seconds: float = 0
    """The wall time that the operator admitted."""
    kept_back: Amounts | None = None
    """The part of the budget that only the handoff's summary may spend."""
    settled: Amounts = Field(default_factory=Amounts)
    """Spent under grants that are closed."""
    unconfirmed: Amounts | None = None
    """The part of the spend that was charged at its worst case, because the true figure was lost."""
    grants: Annotated[list[Grant], Field(max_length=MAX_GRANTS)] = []
    """Open grants."""
    children: SubAccount | None = None
    """What the run's children have spent and booked. It counts against `budget` as the grants do."""


class ModelUse(Model):
    """What one model did for one role."""

    role: Word
    """The role; `(upstream)` for an HTTP API."""
    provider: Word
    """The provider's name in the ladder."""
    model: Line
    """The model. Those past the 31st are added up under `(others)`."""
    calls: int = 0
    """Billed calls."""
    input_tokens: int = 0
    """Input tokens, including cached ones."""
    output_tokens: int = 0
    """Output tokens, including reasoning."""
    pico_usd: int = 0
    """Cost, in 10^-12 dollars."""
    cached_input_tokens: int = 0
    """The input tokens that were read from the provider's prompt cache."""
    saved_pico_usd: int = 0
    """What the prompt cache saved, less the premiums for writing to it, in 10^-12 dollars."""
    translated_calls: int = 0
    """Calls that were translated to another protocol."""


class RungChange(Model):
    """A role moved from one rung to another."""

    at: Time
    """When the role moved."""
    role: Word
    """The role that moved."""
    to: Line
    """The rung that served, as `provider/model`."""
    skipped: Paragraph = ""
    """The rungs above it, and why each was passed over. Empty on a return to the top."""


class ModelClaim(Model):
    """A model that a role has used, and that its independent roles therefore may not."""

    role: Word
    """The role that used the model."""
    model: Line
    """The model's name without its provider or date."""
    family: Line
    """The model's family."""
    pending: Line | None = None
    """The gateway replica whose first call to the model is still unanswered."""


class Provenance(Model):
    """Which models did the work. `boundedrun calls` lists every call."""

    models: Annotated[list[ModelUse], Field(max_length=MAX_MODELS)] = []
    """Work and cost by role and model."""
    rung_changes: Annotated[list[RungChange], Field(max_length=MAX_RUNG_CHANGES)] = []
    """The latest moves of a role to a lower or a higher rung."""
    claims: Annotated[list[ModelClaim], Field(max_length=MAX_CLAIMS)] = []
    """The models that independent roles have used."""
    lower_rung_calls: int = 0
    """Calls served below the top rung."""
    cached_calls: int = 0
    """Calls answered from this run's cache, at no cost."""
    refused_calls: int = 0
    """Calls that the gateway refused."""
    dropped_fields: Annotated[list[Word], Field(max_length=MAX_NOTES)] = []
    """Request fields and hosted tools that were removed, or lost in translation."""
    tools: Annotated[list[Word], Field(max_length=MAX_NOTES)] = []
    """The tools that the agent used last."""
    spending: Spending | None = None
    """What made the calls dear."""
    last_error: Line | None = None
    """The last failure that the gateway saw."""
