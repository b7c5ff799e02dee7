"""The part of a run's status that says why it cost what it did, and who set its budget."""

from typing import Annotated

from pydantic import Field

from boundedrun.api.fields import Line, Model, Time

MAX_BUDGET_CHANGES = 10
MAX_DEAREST = 3


class Ceilings(Model):
    """A `spec.budget` at one time."""

    tokens: int
    """The most tokens."""
    cost_usd: float
    """The most dollars."""
    wall_seconds: float
    """The most wall time."""
    attempts: int | None = None
    """The most failed starts. A batch has no such ceiling."""
    calls: int | None = None
    """The most calls, if there was such a ceiling."""


class BudgetChange(Model):
    """The budget was set or changed."""

    at: Time
    """When the operator saw it."""
    generation: int
    """The generation of the spec in which it was seen."""
    by: Line
    """The field manager of the request: the name that its client gave. It is not authenticated."""
    budget: Ceilings
    """The budget from then on."""
    message: Line
    """What changed, in words."""


class DearCall(Model):
    """One of the calls that cost most."""

    at: Time
    """When it began."""
    model: Line
    """The rung that served it, as `provider/model`."""
    pico_usd: int
    """Its cost, in 10^-12 dollars."""
    input_tokens: int
    """Its input tokens, including cached ones."""
    output_tokens: int
    """Its output tokens, including reasoning."""


class Spending(Model):
    """What made the run's calls dear."""

    dearest: Annotated[list[DearCall], Field(max_length=MAX_DEAREST)] = []
    """The calls that cost most, the dearest first."""
    first_prompt_tokens: int = 0
    """The size of the first prompt."""
    largest_prompt_tokens: int = 0
    """The size of the largest prompt."""
    largest_step_tokens: int = 0
    """The most by which one prompt passed the largest before it."""
    largest_step_after: Line = ""
    """The tools whose results that prompt brought."""
    missed_cache_calls: int = 0
    """Turns of long conversations that paid in full for most of their prompt."""
    missed_cache_pico_usd: int = 0
    """What those turns cost, in 10^-12 dollars."""
    repeated_calls: int = 0
    """Billed calls that repeated a recent request, or followed a tool call and result like a recent one."""
    repeated_pico_usd: int = 0
    """What those calls cost, in 10^-12 dollars."""
